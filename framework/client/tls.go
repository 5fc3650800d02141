package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Trust makes the client accept only a server whose certificate is one of these, or was signed by one. They are in PEM.
func (c *Client) Trust(certificates []byte) error {
	certificates, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), certificates)
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(certificates) {
		return errors.New("there is no certificate in PEM, which starts with -----BEGIN CERTIFICATE-----")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	c.HTTP.Transport = transport
	return nil
}
