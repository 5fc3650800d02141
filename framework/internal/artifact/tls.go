package artifact

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync"
)

// newTLS returns the settings of a certificate whose key follows from the seed, and that key's fingerprint.
// Executors check nothing else of it.
func newTLS(seed []byte) (*tls.Config, []byte, error) {
	key, template := ed25519.NewKeyFromSeed(seed), &x509.Certificate{}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	fingerprint := sha256.Sum256(public)
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, fingerprint[:], err
}

// dualListener takes plain connections from Mesos's fetcher, which could not verify the
// certificate, and TLS from executors. So a firewall needs to let one port through.
type dualListener struct {
	net.Listener
	config *tls.Config
}

func (l dualListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &dualConn{Conn: accepted}
	c.chosen = sync.OnceValue(func() net.Conn {
		const handshake = 0x16 // the first byte of TLS
		plain := bufferedConn{accepted, bufio.NewReader(accepted)}
		if first, err := plain.reader.Peek(1); err == nil && first[0] == handshake {
			return tls.Server(plain, l.config)
		}
		return plain
	})
	return c, nil
}

// dualConn chooses its protocol at the first read, which has the HTTP server's deadline.
type dualConn struct {
	net.Conn
	chosen func() net.Conn
}

func (c *dualConn) Read(p []byte) (int, error)  { return c.chosen().Read(p) }
func (c *dualConn) Write(p []byte) (int, error) { return c.chosen().Write(p) }
func (c *dualConn) NetConn() net.Conn           { return c.Conn }

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

type connKey struct{}

func withConn(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, c)
}

// overTLS takes a request's context.
func overTLS(ctx context.Context) bool {
	_, secure := ctx.Value(connKey{}).(*dualConn).chosen().(*tls.Conn)
	return secure
}
