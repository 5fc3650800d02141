package server

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/config"
)

// writeCertificate writes cert.pem and key.pem, for loopback.
func writeCertificate(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	require.NoError(t, os.WriteFile("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
}

func TestTLSWithARenewedCertificate(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(config.Env, os.DevNull)
	t.Setenv(cmdutil.TokenEnv, "")
	writeCertificate(t)
	warnings := make(chan error, 10)
	settings, err := auth.ServerTLS("cert.pem", "key.pem", func(err error) { warnings <- err })
	require.NoError(t, err)
	secure := &apiAddress{address: "127.0.0.1:0"}
	secure.tls.Store(settings)
	listener, _, err := secure.listen()
	require.NoError(t, err)
	server := &http.Server{
		Handler:  http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"jobs": []}`) }),
		ErrorLog: stdlog.New(lineLogger{&logrus.Logger{}, logrus.ErrorLevel}, "", 0),
	}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	defer server.Close()

	address := listener.Addr().String()
	says := func(line string) string {
		ls := (&cmdutil.Terminal{}).OnServer(&cobra.Command{SilenceErrors: true, SilenceUsage: true}, func(ctx context.Context, c *client.Client, _ []string) error {
			_, err := c.Jobs(ctx)
			return err
		})
		ls.SetArgs(strings.Fields("--server " + line))
		return fmt.Sprint(ls.Execute())
	}
	assert.Equal(t, "<nil>", says(address+" --server-ca cert.pem"))
	assert.Contains(t, says("https://"+address), "--server-ca")
	assert.Contains(t, says(address), "start its address with https://")

	require.NoError(t, os.Rename("cert.pem", "old.pem"))
	assert.Equal(t, "<nil>", says(address+" --server-ca old.pem"), "the old pair serves in mid-renewal")
	assert.Len(t, warnings, 1)
	writeCertificate(t)
	assert.Equal(t, "<nil>", says(address+" --server-ca cert.pem"))
	assert.Contains(t, says(address+" --server-ca old.pem"), "unknown authority")
}

// FuzzAccount gives any text to what reads --run-as.
func FuzzAccount(f *testing.F) {
	for _, seed := range []string{"ada:1", "1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if account, err := parseAccount(line + ":1"); err == nil {
			require.True(t, strings.HasSuffix(account.IDs, ":1"))
		}
	})
}
