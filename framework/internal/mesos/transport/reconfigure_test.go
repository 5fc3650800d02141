package transport

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANewSecretAndAuthorityAreUsedFromTheNextCall(t *testing.T) {
	secrets := make(chan string, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, secret, _ := r.BasicAuth()
		secrets <- secret
		w.Header().Set("Content-Type", protobuf)
		_, _ = io.WriteString(w, "agents")
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	c, trusted := NewClient("tf", "old", &tls.Config{RootCAs: x509.NewCertPool()}), x509.NewCertPool()
	ask := func() error {
		return c.Ask(t.Context(), server.URL, &master.Call{Type: master.Call_GET_AGENTS}, func([]byte) error { return nil })
	}
	require.ErrorContains(t, ask(), "certificate")

	trusted.AddCert(server.Certificate())
	c.Reconfigure("new", &tls.Config{RootCAs: trusted})
	require.NoError(t, ask())
	assert.Equal(t, "new", <-secrets)
}
