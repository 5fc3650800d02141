package server

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/store"
)

// checkTokens refuses to go without tokens where the server cannot tell its own account from others.
func checkTokens(framework *app.Config, address string) error {
	keyring, needed := framework.Keyring, !api.IsLoopback(address) || !auth.KnowsPeers
	if !keyring.Required() && (needed || len(framework.Sharing.Users)+len(framework.Sharing.Teams) > 0) {
		// A backup's tokens come out of it when it is first opened. Any other folder becomes one that token create accepts.
		db, _, err := store.Open(framework.DataDir)
		if err != nil {
			return err
		}
		for _, note := range db.Notes {
			framework.Log.Warn(note)
		}
		if err := db.Close(); err != nil {
			return err
		}
	}
	const fix = "make one with tfmesos token create --data %s, or set " + cmdutil.TokenEnv + " to a long secret (or tokenFile in the config file)"
	switch {
	case keyring.Required():
	case !api.IsLoopback(address):
		return fmt.Errorf("the API runs commands, so listening on %s needs a token: "+fix+", or listen on %s", address, framework.DataDir, cmdutil.DefaultListen)
	case needed:
		return fmt.Errorf("the API runs commands, and this system cannot tell which account asks, so it needs a token: "+fix, framework.DataDir)
	}
	warnOfUnknownUsers(framework)
	return nil
}

// warnOfUnknownUsers finds a misspelt name, which leaves the user who was meant without their limits.
func warnOfUnknownUsers(framework *app.Config) {
	warn := func(where string, users []string) {
		if users = slices.DeleteFunc(users, framework.Keyring.Knows); len(users) > 0 {
			framework.Log.Warnf("%s in the config file names %s, for whom there is no token; check the spelling against tfmesos token ls",
				where, strings.Join(users, ", "))
		}
	}
	warn("sharing.users", slices.Sorted(maps.Keys(framework.Sharing.Users)))
	for _, team := range framework.Sharing.Teams {
		warn("sharing.teams."+team.Name, slices.Clone(team.Members))
	}
}

// closeSecrets takes from all other accounts what the usual umask has left them of the server's credentials and of jobs' secrets.
func closeSecrets(file *config.File, log logrus.FieldLogger) {
	paths := []string{file.TokenFile, file.SecretFile, file.SecretsDir}
	for _, receiver := range file.Webhooks {
		paths = append(paths, receiver.SecretFile)
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || info.Mode().Perm()&0o007 == 0 || !info.Mode().IsRegular() && !info.IsDir() || info.Mode()&os.ModeSticky != 0 {
			continue
		}
		if err := os.Chmod(path, info.Mode()&^0o007); err != nil {
			log.Warnf("every account that reaches %s can read it; run chmod o= on it", path)
		} else {
			log.Infof("closed %s to other accounts", path)
		}
	}
}
