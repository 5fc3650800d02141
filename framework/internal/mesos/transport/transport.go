// Package transport speaks HTTP with masters and agents: credentials, TLS, single calls,
// and a subscription's stream with the calls that belong to it.
package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/encoding"
)

// How long a connection may take to open, and a call to be answered.
const (
	DialTimeout = 5 * time.Second
	CallTimeout = 15 * time.Second
)

const (
	protobuf = "application/x-protobuf"
	// maxMessage bounds an event or an answer. One event has all the offers of an
	// allocation, at about 1 kB an agent, and the list of agents takes about 2.5 kB for each.
	maxMessage = 256 << 20
)

// ErrTooLarge refuses an event or an answer for its size.
var ErrTooLarge = fmt.Errorf("the message is larger than %d MiB, the most that tfmesos reads", maxMessage>>20)

// PermanentError is a failure that trying again cannot change.
type PermanentError struct{ Err error }

func (e PermanentError) Error() string { return e.Err.Error() }
func (e PermanentError) Unwrap() error { return e.Err }

// Scheme returns the start of a URL.
func Scheme(secure bool) string {
	if secure {
		return "https://"
	}
	return "http://"
}

// BaseURL returns that of a master or agent. A certificate names the host; otherwise the address needs no resolver.
func BaseURL(secure bool, hostname, ip string, port int32) string {
	host := cmp.Or(ip, hostname)
	if secure {
		host = cmp.Or(hostname, ip)
	}
	return Scheme(secure) + net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// Client makes calls to masters and agents.
type Client struct {
	principal string
	access    atomic.Pointer[access]
	// subscribed is set once a master has opened a stream, which shows that the TLS settings are right.
	subscribed atomic.Bool
}

// NewClient returns one that ignores proxy variables, which are set for the
// world outside the cluster, and leaves redirects to its caller. Security may be nil.
func NewClient(principal, secret string, security *tls.Config) *Client {
	c := &Client{principal: principal}
	c.access.Store(newAccess(secret, security))
	return c
}

// Reconfigure replaces the secret and the TLS settings. Calls that are under way go on.
func (c *Client) Reconfigure(secret string, security *tls.Config) {
	c.access.Swap(newAccess(secret, security)).http.CloseIdleConnections()
}

// access is what a client gets in with.
type access struct {
	secret string
	tls    *tls.Config
	http   *http.Client
}

func newAccess(secret string, security *tls.Config) *access {
	security = withMesosCiphers(security)
	return &access{secret: secret, tls: security, http: &http.Client{
		Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: DialTimeout}).DialContext,
			TLSClientConfig:       security,
			TLSHandshakeTimeout:   DialTimeout,
			ResponseHeaderTimeout: CallTimeout,
			IdleConnTimeout:       time.Minute,
			MaxIdleConnsPerHost:   8,
			DisableCompression:    true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// CloseIdleConnections closes those that carry no call. The client can still be used.
func (c *Client) CloseIdleConnections() { c.access.Load().http.CloseIdleConnections() }

// httpError is an answer other than success.
type httpError struct {
	code int
	body string
}

func (e *httpError) Error() string {
	status := fmt.Sprintf("%d %s", e.code, http.StatusText(e.code))
	if e.body == "" || strings.HasPrefix(e.body, status) {
		return status
	}
	return status + ": " + e.body
}

// StatusCode returns that of the answer which err reports, or 0.
func StatusCode(err error) int {
	if answer, ok := errors.AsType[*httpError](err); ok {
		return answer.code
	}
	return 0
}

// checkAnswer closes one that is not Mesos's answer of success, and says what it is.
func checkAnswer(res *http.Response) error {
	kind := cmp.Or(res.Header.Get("Content-Type"), protobuf)
	if res.StatusCode == http.StatusAccepted || res.StatusCode == http.StatusOK && kind == protobuf {
		return nil
	}
	if res.StatusCode == http.StatusOK {
		return errors.Join(fmt.Errorf("unexpected content type: %q", kind), res.Body.Close())
	}
	return refusalOf(res)
}

func refusalOf(res *http.Response) error {
	defer res.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(res.Body, 300))
	return &httpError{res.StatusCode, strings.Join(strings.Fields(string(body)), " ")}
}

// newRequest returns a call's request. Only those of a subscription have a streamID.
func (c *Client) newRequest(ctx context.Context, endpoint, streamID string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", protobuf)
	request.Header.Set("Accept", protobuf)
	if streamID != "" {
		request.Header.Set(streamIDHeader, streamID)
	}
	if c.principal != "" {
		request.SetBasicAuth(c.principal, c.access.Load().secret)
	}
	return request, nil
}

// post sends one call. An answer other than success comes closed, and with an error.
func (c *Client) post(ctx context.Context, endpoint, streamID string, call encoding.Marshaler) (*http.Response, error) {
	body, err := call.Marshal()
	if err != nil {
		return nil, err
	}
	request, err := c.newRequest(ctx, endpoint, streamID, body)
	if err != nil {
		return nil, err
	}
	res, err := c.access.Load().http.Do(request)
	if err != nil {
		return nil, c.explainAccess(endpoint, errors.Unwrap(err)) // without the address, which callers name themselves
	}
	return res, c.explainAccess(endpoint, checkAnswer(res))
}

// Ask makes a call to the operator API of the master or agent at base, and gives the answer to decode.
func (c *Client) Ask(ctx context.Context, base string, call encoding.Marshaler, decode func([]byte) error) error {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	res, err := c.post(ctx, base+"/api/v1", "", call)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	data, err := readMessage(res.Body, res.ContentLength)
	if err == nil && len(data) == 0 {
		err = errors.New("the answer was empty")
	}
	if err != nil {
		return err
	}
	return decode(data)
}

// Get returns the body of a master's or an agent's answer, which may take any time.
func (c *Client) Get(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	if c.principal != "" {
		request.SetBasicAuth(c.principal, c.access.Load().secret)
	}
	res, err := c.access.Load().http.Do(request)
	if err != nil {
		return nil, c.explainAccess(url, errors.Unwrap(err))
	} else if res.StatusCode != http.StatusOK {
		return nil, c.explainAccess(url, refusalOf(res))
	}
	return res.Body, nil
}

// readMessage reads so many bytes, or all if size is negative.
func readMessage(r io.Reader, size int64) (data []byte, err error) {
	if size < 0 {
		data, err = io.ReadAll(io.LimitReader(r, maxMessage+1))
	} else if size <= maxMessage {
		data = make([]byte, size)
		_, err = io.ReadFull(r, data)
	}
	if max(size, int64(len(data))) > maxMessage {
		return nil, ErrTooLarge
	}
	return data, err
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
	code, secure := StatusCode(err), strings.HasPrefix(endpoint, Scheme(true))
	remote, _ := errors.AsType[*net.OpError](err)
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)

	var fix string
	switch {
	case code == http.StatusUnauthorized && c.principal == "":
		fix = "it wants a credential, and none was given; check --principal and --secret-file"
	case code == http.StatusUnauthorized:
		fix = fmt.Sprintf("it refused the credential of principal %q; check --principal and --secret-file "+
			"against the master's --credentials and each agent's --http_credentials", c.principal)
	case code == http.StatusForbidden && !strings.HasSuffix(endpoint, schedulerPath):
		fix = fmt.Sprintf("its --acls do not allow this to principal %q", c.principal)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		fix = "give the authority that signed its certificate with --mesos-ca"
	case errors.As(err, new(x509.HostnameError)):
		fix = "its certificate must name the host by which Mesos knows it (its --hostname)"
	case remote != nil && remote.Op == "remote error":
		fix = "it may want a client certificate, or another one: check --mesos-cert and --mesos-key, and its LIBPROCESS_SSL_CIPHERS"
	case errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(tls.RecordHeaderError)):
		fix = "it does not speak TLS"
	case hungUp && !c.subscribed.Load() && secure:
		fix = "it may not speak TLS, or may want a client certificate (--mesos-cert)"
	case hungUp && !c.subscribed.Load():
		fix = "if it speaks only TLS, give --mesos-ca"
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, fix)
}
