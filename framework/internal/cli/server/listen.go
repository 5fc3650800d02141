package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
	"github.com/tfmesos/tfmesos/framework/internal/store"
)

// apiAddress is where serve listens, and how.
type apiAddress struct {
	address string
	tls     *tls.Config // nil for plain HTTP
}

// secureAPI gives the framework its tokens, and returns an address that is safe with them.
func secureAPI(cmd *cobra.Command, file *config.File, framework *app.Config) (apiAddress, error) {
	a, log := apiAddress{address: cmdutil.FlagOr(cmd, "listen", file.Listen)}, framework.Log
	if err := cmdutil.CheckRead(file); err != nil {
		return a, err
	}
	token, err := cmdutil.ReadToken(file)
	if err != nil {
		return a, err
	}
	// Tasks on the embedded cluster inherit this process's environment.
	if err := os.Unsetenv(cmdutil.TokenEnv); err != nil {
		return a, err
	}
	framework.Keyring = auth.NewKeyring(token)
	err = framework.Keyring.Follow(auth.File(filepath.Join(framework.DataDir, auth.FileName)), func(err error) {
		log.Errorf("no user's token is accepted for now: %v", err)
	})
	if err != nil {
		return a, err
	}
	if err := checkTokens(framework, a.address); err != nil {
		return a, err
	}
	closeSecrets(file, log)

	switch cert, key := cmdutil.FlagOr(cmd, "tls-cert", file.TLSCert), cmdutil.FlagOr(cmd, "tls-key", file.TLSKey); {
	case (cert == "") != (key == ""):
		return a, errors.New("--tls-cert and --tls-key (tlsCert and tlsKey in the config file) go together")
	case cert != "":
		framework.Policy.Private = append(framework.Policy.Private, key)
		a.tls, err = auth.ServerTLS(cert, key, func(err error) { log.Errorf("keeping the old certificate: %v", err) })
	case !api.IsLoopback(a.address):
		log.Warnf("tokens and jobs reach %s unencrypted; give --tls-cert and --tls-key, unless a proxy on this network does that", a.address)
	}
	return a, err
}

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
	for _, path := range []string{file.TokenFile, file.SecretFile, file.SecretsDir} {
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

func (a apiAddress) listen() (listener net.Listener, url string, err error) {
	if listener, err = net.Listen("tcp", a.address); err != nil {
		return nil, "", fmt.Errorf("%w; choose another --listen", err)
	}
	if listener = stall.Limit(listener); a.tls == nil {
		return listener, "http://" + listener.Addr().String(), nil
	}
	return tls.NewListener(listener, a.tls), "https://" + listener.Addr().String(), nil
}
