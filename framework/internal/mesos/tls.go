package mesos

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// SystemCA stands in TLSFiles.CA for the authorities that this machine trusts.
const SystemCA = "system"

// TLSFiles names the PEM files for TLS to masters and agents.
type TLSFiles struct{ CA, Cert, Key string }

// Load returns nil if no file is named. The certificate is read at each handshake, so that a renewal needs no restart.
// While its files are no pair, the last good one is used.
func (f TLSFiles) Load() (*tls.Config, error) {
	if f == (TLSFiles{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.CA != "" && f.CA != SystemCA {
		data, err := readPEM(f.CA)
		if err != nil {
			return nil, fmt.Errorf("--mesos-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(data) {
			return nil, fmt.Errorf("--mesos-ca: %s has no certificate; give a PEM file, with BEGIN CERTIFICATE in it", f.CA)
		}
	}
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("--mesos-cert and --mesos-key go together")
	}
	if f.Cert == "" {
		return config, nil
	}
	first, err := f.loadPair()
	if err != nil {
		return nil, fmt.Errorf("--mesos-cert %s with --mesos-key %s: %w; give both in PEM, the key without a passphrase", f.Cert, f.Key, err)
	}
	var last atomic.Pointer[tls.Certificate]
	last.Store(&first)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if pair, err := f.loadPair(); err == nil {
			last.Store(&pair)
		}
		return last.Load(), nil
	}
	return config, nil
}

func (f TLSFiles) loadPair() (tls.Certificate, error) {
	cert, certErr := readPEM(f.Cert)
	key, keyErr := readPEM(f.Key)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// readPEM drops a byte-order mark, which would hide the first block.
func readPEM(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}
