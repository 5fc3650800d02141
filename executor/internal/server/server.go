// Package server connects the executor to its scheduler's listener.
package server

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	pb "github.com/tfmesos/tfmesos/proto"
)

const dialTimeout = 10 * time.Second

// Client returns one for https:// URLs that talks to no other than the launch's scheduler, at
// whatever address. It ignores proxy variables, which are set for the world outside the cluster.
func Client(server *pb.Server) *http.Client {
	verify := func(state tls.ConnectionState) error {
		if sum := sha256.Sum256(state.PeerCertificates[0].RawSubjectPublicKeyInfo); !bytes.Equal(sum[:], server.GetFingerprint()) {
			return errors.New("it is not the scheduler that launched this task")
		}
		return nil
	}
	return &http.Client{Transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: verify},
		TLSHandshakeTimeout: dialTimeout,
		DisableKeepAlives:   true,
		DisableCompression:  true,
	}}
}
