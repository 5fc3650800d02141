package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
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

func (a apiAddress) listen() (listener net.Listener, url string, err error) {
	if listener, err = net.Listen("tcp", a.address); err != nil {
		return nil, "", fmt.Errorf("%w; choose another --listen", err)
	}
	if listener = stall.Limit(listener); a.tls == nil {
		return listener, "http://" + listener.Addr().String(), nil
	}
	return tls.NewListener(listener, a.tls), "https://" + listener.Addr().String(), nil
}
