package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/config"
)

// reloader reads the config file and the certificates again at each SIGHUP.
type reloader struct {
	flags   *serveFlags
	address *apiAddress
	hangUps <-chan os.Signal
	// inForce is what the server runs with, which for a key that needs a restart is what it started with.
	inForce settings
}

// run serves the signals until ctx ends. One that came during the start has been waiting.
func (r *reloader) run(ctx context.Context, framework *app.App) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.hangUps:
			r.reload(framework)
		}
	}
}

func (r *reloader) reload(framework *app.App) {
	log, before := r.flags.log, r.inForce
	defer func() {
		if value := recover(); value != nil {
			log.WithField("stack", string(debug.Stack())).Errorf("internal error: %v", value)
			framework.NoteReload(false, "refused: internal error")
		}
	}()
	next, needRestart, err := r.prepare()
	if err == nil {
		err = framework.Reconfigure(next.framework)
	}
	if err != nil {
		framework.NoteReload(false, "refused: "+err.Error())
		log.Errorf("the reload has changed nothing: %v", err)
		return
	}
	next.framework.Keyring.SetOperator(next.token)
	r.address.tls.Store(next.tls)
	r.inForce = next

	closeSecrets(next.file, log)
	warnOfUnknownUsers(&next.framework)
	for _, warning := range next.warnings {
		log.Warn(warning)
	}
	summary := "no setting has changed"
	if changed := changedKeys(&before, &next); changed != nil {
		summary = "changed " + strings.Join(changed, ", ")
	}
	if needRestart != nil {
		waits := "a restart is needed for " + strings.Join(needRestart, ", ")
		log.Warnf("%s; the rest of the config file applies", waits)
		summary += "; " + waits
	}
	framework.NoteReload(true, summary)
	log.Infof("reloaded %s: %s", cmp.Or(next.file.Path, "the settings"), summary)
}

// prepare returns the settings to put in force, and the keys whose new values are not among them.
func (r *reloader) prepare() (next settings, needRestart []string, err error) {
	before := &r.inForce
	file, err := readAgain(before.file)
	if err != nil {
		return next, nil, err
	}
	if next, err = r.flags.resolve(file); err != nil {
		return next, nil, err
	}
	next.warnings = slices.Concat(file.Warnings, next.warnings)
	needRestart = keepUntilRestart(before, &next)
	return next, needRestart, checkChange(before, &next)
}

// readAgain keeps to the file that is in force. If that has gone, another in a usual place must not stand in for it.
func readAgain(before *config.File) (*config.File, error) {
	switch info, err := os.Stat(before.Path); {
	case before.Path == "":
	case before.Stream: // a pipe has nothing more to give
		return before, nil
	case err != nil:
		return nil, fmt.Errorf("%s: %w; put the config file back", before.Path, errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is no longer a file; put the config file back", before.Path)
	}
	file, err := config.Load(before.Path)
	if err == nil && file.Blank && !before.Blank && before.Path != "" {
		err = fmt.Errorf("%s is empty, as if it were still being written; reload again, or write {} in it for no settings", file.Path)
	}
	return &file, err
}

// checkChange refuses what a start would let pass, and a server that is in use must not.
func checkChange(before, next *settings) error {
	if before.token != "" && next.token == "" && !next.framework.Keyring.HasUsers() {
		return fmt.Errorf("%s has no tokenFile any more, and no user has a token, so the server would ask nobody for one; "+
			"put tokenFile back, or first make a token with tfmesos token create", next.file.Path)
	}
	if leaf := next.certificate(); leaf != nil && next.certFile != before.certFile && time.Now().After(leaf.NotAfter) {
		return fmt.Errorf("%s: %s expired on %s; name a certificate that is valid", next.file.Where("tlsCert"), next.certFile, leaf.NotAfter.Format(time.DateOnly))
	}
	if dir := next.file.SecretsDir; dir != "" && dir != before.file.SecretsDir {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return fmt.Errorf("%s: %s is no folder that the server can reach; make it first", next.file.Where("secretsDir"), dir)
		}
	}
	if err := next.framework.Logins.CheckNew(before.framework.Logins); err != nil {
		return fmt.Errorf("%s: %w", next.file.Where("registries"), err)
	}
	return nil
}
