package mesos

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestTLSToTheMasterAndItsAgents(t *testing.T) {
	// Mesos's offers say http whatever the agent speaks.
	offer := mesos.Offer{URL: &mesos.URL{Scheme: "http", Address: mesos.Address{Hostname: new("gpu-1"), IP: new("10.0.0.1"), Port: 5051}}}
	m := unstartedMaster(t, func(string) []api.Event {
		return append(subscribed("f", 3600), api.Event{Type: api.Event_OFFERS, Offers: &api.Event_Offers{Offers: []mesos.Offer{offer}}})
	})
	m.TLS, m.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}, log.New(io.Discard, "", 0)
	m.TLS.CipherSuites = []uint16{tls.TLS_RSA_WITH_AES_128_CBC_SHA} // the first of Mesos's defaults
	m.StartTLS()
	key, err := x509.MarshalPKCS8PrivateKey(m.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile := saved(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: m.Certificate().Raw})))
	keyFile := saved(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	start := func(url string, files TLSFiles) running {
		security, err := files.Load()
		require.NoError(t, err)
		return runWith(t, "", Config{Masters: []string{url}, TLS: security})
	}

	c := start(m.URL, TLSFiles{certFile, certFile, keyFile})
	require.Equal(t, msg.Subscribed{FrameworkID: "f"}, <-c.events)
	assert.Equal(t, "https://gpu-1:5051", (<-c.events).(msg.Offers).Offers[0].Agent.URL)

	<-m.calls
	c.Send(kills(pipelined)) // which get a connection of their own
	for range pipelined {
		select {
		case <-m.calls:
		case event := <-c.events:
			require.Fail(t, "the backlog did not arrive", "%v", event)
		}
	}

	assert.ErrorContains(t, <-start(m.URL, TLSFiles{CA: SystemCA}).ended, "signed its certificate with --mesos-ca")
	assert.ErrorContains(t, <-start(m.URL, TLSFiles{CA: certFile}).ended, "--mesos-cert")
	assert.ErrorContains(t, <-start(strings.Replace(healthyMaster(t).URL, "http", "https", 1), TLSFiles{CA: certFile}).ended, "does not speak TLS")

	renewed := saved(t, "\ufeff"+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: m.Certificate().Raw})))
	security, err := TLSFiles{renewed, renewed, keyFile}.Load()
	require.NoError(t, err)
	require.NoError(t, os.Truncate(renewed, 10))
	assert.Equal(t, msg.Subscribed{FrameworkID: "f"}, <-runWith(t, "", Config{Masters: []string{m.URL}, TLS: security}).events, "with the last good pair")

	for want, files := range map[string]TLSFiles{
		"has no certificate": {CA: keyFile}, "go together": {Cert: certFile}, "--mesos-key " + certFile: {Cert: certFile, Key: certFile},
	} {
		_, err := files.Load()
		assert.ErrorContains(t, err, want)
	}
}

func TestAWrongCredentialIsNamed(t *testing.T) {
	refusing := answering(t, http.StatusUnauthorized, "")
	assert.ErrorContains(t, <-run(t, "", refusing).ended, "it wants a credential, and none was given")

	c := runWith(t, "", Config{Masters: []string{refusing}, Principal: "ml", Secret: "hunter2"})
	_, _, ofAgent := c.ReadFile(t.Context(), msg.Sandbox{AgentURL: refusing}, "stdout", 0, 1)
	for _, err := range []error{<-c.ended, ofAgent} {
		require.ErrorContains(t, err, `refused the credential of principal "ml"`)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
