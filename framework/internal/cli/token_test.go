package cli

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestTokensAreMadeListedAndRevoked(t *testing.T) {
	inFolder(t)
	code, stdout, _ := run("", "token create ada --run-as ada:1000:100 --expires 1h -o json")
	require.Equal(t, exitOK, code)
	var made tokenView
	require.NoError(t, json.Unmarshal([]byte(stdout), &made))
	assert.Equal(t, &job.Account{Name: "ada", IDs: "1000:100"}, made.RunAs)
	assert.Equal(t, time.Hour, made.ExpiresAt.Sub(made.CreatedAt))

	_, stdout, _ = run("", "token ls")
	assert.Regexp(t, made.ID+` +ada +user +ada 1000:100 `, stdout)
	assert.NotContains(t, stdout, made.Token)
	for line, says := range map[string]string{
		"token create ../ada":                "cannot name a user",
		"token create ada --role root":       "read-only, user or admin",
		"token create ada --run-as ada:ada":  "two numbers",
		"token create ada --run-as=":         "no account",
		"token create ada --expires 0":       "such as 720h",
		"token revoke bob":                   "no token with the id or user",
		"token revoke ada --data /not/there": "with its --data",
		"serve --listen 0.0.0.0:0 --data x":  "needs a token",
		"serve --tls-cert good.json":         "go together",
		"ls --server-ca good.json":           "no certificate in PEM",

		"serve --tls-cert good.json --tls-key good.json": "are not a certificate and its key",
	} {
		code, _, stderr := run("", line)
		assert.Equal(t, exitBadInput, code, line)
		assert.Contains(t, stderr, says)
	}
	code, _, _ = run("", "token revoke ada")
	assert.Equal(t, exitOK, code)
	_, stdout, _ = run("", "token ls -o json")
	assert.JSONEq(t, `{"tokens": []}`, stdout)
}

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
	inFolder(t)
	writeCertificate(t)
	warnings := make(chan error, 10)
	settings, err := auth.ServerTLS("cert.pem", "key.pem", func(err error) { warnings <- err })
	require.NoError(t, err)
	listener, _, err := apiAddress{"127.0.0.1:0", settings}.listen()
	require.NoError(t, err)
	server := &http.Server{
		Handler:  http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"jobs": []}`) }),
		ErrorLog: stdlog.New(lineLogger{&logrus.Logger{}, logrus.ErrorLevel}, "", 0),
	}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	defer server.Close()

	address := listener.Addr().String()
	says := func(line string) string {
		_, stdout, stderr := run("", "ls -o json --server "+line)
		return stdout + stderr
	}
	assert.Contains(t, says(address+" --server-ca cert.pem"), `"jobs"`)
	assert.Contains(t, says("https://"+address), "--server-ca")
	assert.Contains(t, says(address), "start its address with https://")

	require.NoError(t, os.Rename("cert.pem", "old.pem"))
	assert.Contains(t, says(address+" --server-ca old.pem"), `"jobs"`, "the old pair serves in mid-renewal")
	assert.Len(t, warnings, 1)
	writeCertificate(t)
	assert.Contains(t, says(address+" --server-ca cert.pem"), `"jobs"`)
	assert.Contains(t, says(address+" --server-ca old.pem"), "unknown authority")
}
