package auth

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// certificate follows a pair of files, so that a renewal needs no restart.
type certificate struct {
	certFile, keyFile string

	mu        sync.Mutex
	cert, key []byte // as last read
	current   *tls.Certificate
}

// ServerTLS returns the API's TLS settings. If the files change into what is no pair, warn hears of it and the old pair stays.
func ServerTLS(certFile, keyFile string, warn func(error)) (*tls.Config, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile}
	if _, err := c.load(); err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			current, err := c.load()
			if err != nil {
				warn(err)
			}
			return current, nil
		},
	}, nil
}

// load returns the last good pair, with an error the first time that it sees a bad one.
func (c *certificate) load() (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cert, certErr := os.ReadFile(c.certFile)
	key, keyErr := os.ReadFile(c.keyFile)
	if c.current != nil && bytes.Equal(cert, c.cert) && bytes.Equal(key, c.key) {
		return c.current, nil
	}
	c.cert, c.key = cert, key
	if err := errors.Join(certErr, keyErr); err != nil {
		return c.current, fmt.Errorf("%w; check --tls-cert and --tls-key", err)
	}
	cert, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), cert)
	key, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), key)
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return c.current, fmt.Errorf("%s and %s are not a certificate and its key: %w; give both in PEM, the key without a passphrase", c.certFile, c.keyFile, err)
	}
	c.current = &pair
	return c.current, nil
}
