package server

import (
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"sync/atomic"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

// apiAddress is where serve listens, and how.
type apiAddress struct {
	address string
	// tls is nil for plain HTTP. A reload replaces it, but never turns it on or off.
	tls atomic.Pointer[tls.Config]
}

// secureAPI gives the framework its tokens, and returns an address that is safe with them.
func secureAPI(s *settings) (*apiAddress, error) {
	framework, log := &s.framework, s.framework.Log
	framework.Keyring = auth.NewKeyring(s.token)
	err := framework.Keyring.Follow(auth.File(filepath.Join(framework.DataDir, auth.FileName)), func(err error) {
		log.Errorf("no user's token is accepted for now: %v", err)
	})
	if err != nil {
		return nil, err
	}
	if err := checkTokens(framework, s.listen); err != nil {
		return nil, err
	}
	closeSecrets(s.file, log)
	if s.tls == nil && !api.IsLoopback(s.listen) {
		log.Warnf("tokens and jobs reach %s unencrypted; give --tls-cert and --tls-key, unless a proxy on this network does that", s.listen)
	}
	a := &apiAddress{address: s.listen}
	a.tls.Store(s.tls)
	return a, nil
}

func (a *apiAddress) listen() (listener net.Listener, url string, err error) {
	if listener, err = net.Listen("tcp", a.address); err != nil {
		return nil, "", fmt.Errorf("%w; choose another --listen", err)
	}
	if listener = stall.Limit(listener); a.tls.Load() == nil {
		return listener, "http://" + listener.Addr().String(), nil
	}
	current := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return a.tls.Load(), nil }}
	return tls.NewListener(listener, current), "https://" + listener.Addr().String(), nil
}
