package mesos

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
)

// SystemCA stands in TLSFiles.CA for the authorities that this machine trusts.
const SystemCA = "system"

// TLSFiles names the PEM files for TLS to masters and agents.
type TLSFiles struct{ CA, Cert, Key string }

// Load returns nil if no file is named. The certificate is read at each handshake, so that a renewal needs no restart.
func (f TLSFiles) Load() (*tls.Config, error) {
	if f == (TLSFiles{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.CA != "" && f.CA != SystemCA {
		data, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, fmt.Errorf("--mesos-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(data) {
			return nil, fmt.Errorf("--mesos-ca: %s holds no certificate; give a PEM file, with BEGIN CERTIFICATE in it", f.CA)
		}
	}
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("--mesos-cert and --mesos-key go together")
	}
	if f.Cert == "" {
		return config, nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, fmt.Errorf("--mesos-cert %s with --mesos-key %s: %w", f.Cert, f.Key, err)
		}
		return &pair, nil
	}
	_, err := config.GetClientCertificate(nil)
	return config, err
}

// withMesosCiphers adds to Go's ciphers, as a last resort, the two that it shares with Mesos's defaults.
func withMesosCiphers(config *tls.Config) *tls.Config {
	config = cmp.Or(config, &tls.Config{MinVersion: tls.VersionTLS12}).Clone()
	for _, suite := range tls.CipherSuites() {
		config.CipherSuites = append(config.CipherSuites, suite.ID)
	}
	config.CipherSuites = append(config.CipherSuites, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA)
	return config
}

// explainAccess names the credential or TLS setting that an error points to. Mesos hangs up without a word on most of them.
func (c *Client) explainAccess(endpoint string, err error) error {
	code, secure := statusCode(err), strings.HasPrefix(endpoint, scheme(true))
	remote, _ := errors.AsType[*net.OpError](err)
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)

	var fix string
	switch {
	case code == http.StatusUnauthorized && c.config.Principal == "":
		fix = "it wants a credential, and none was given; check --principal and --secret-file"
	case code == http.StatusUnauthorized:
		fix = fmt.Sprintf("it refused the credential of principal %q; check --principal and --secret-file "+
			"against the master's --credentials and each agent's --http_credentials", c.config.Principal)
	case code == http.StatusForbidden && !strings.HasSuffix(endpoint, schedulerPath):
		fix = fmt.Sprintf("its --acls do not allow this to principal %q", c.config.Principal)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		fix = "give the authority that signed its certificate with --mesos-ca"
	case errors.As(err, new(x509.HostnameError)):
		fix = "its certificate must name the host by which Mesos knows it (its --hostname)"
	case remote != nil && remote.Op == "remote error":
		fix = "it may want a client certificate, or another one: check --mesos-cert and --mesos-key, and its LIBPROCESS_SSL_CIPHERS"
	case errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(tls.RecordHeaderError)):
		fix = "it does not speak TLS"
	case hungUp && c.last.Load() == nil && secure:
		fix = "it may not speak TLS, or may want a client certificate (--mesos-cert)"
	case hungUp && c.last.Load() == nil:
		fix = "if it speaks only TLS, give --mesos-ca"
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, fix)
}
