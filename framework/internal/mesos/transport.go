package mesos

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/encoding"
)

const (
	dialTimeout = 5 * time.Second
	callTimeout = 15 * time.Second

	protobuf = "application/x-protobuf"
	// maxMessage bounds an event or an answer. One event has all the offers of an
	// allocation, at about 1 kB an agent, and the list of agents takes about 2.5 kB for each.
	maxMessage = 256 << 20
)

var errTooLarge = fmt.Errorf("the message is larger than %d MiB, the most that tfmesos reads", maxMessage>>20)

// baseURL returns that of a master or agent. A certificate names the host; otherwise the address needs no resolver.
func baseURL(secure bool, hostname, ip string, port int32) string {
	host := cmp.Or(ip, hostname)
	if secure {
		host = cmp.Or(hostname, ip)
	}
	return scheme(secure) + net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// secure reports whether the master speaks TLS. Agents are taken to do as it
// does: offers always say http, and GET_AGENTS says nothing.
func (c *Client) secure() bool {
	sub := c.last.Load()
	return c.config.TLS != nil || sub != nil && strings.HasPrefix(sub.leader, scheme(true))
}

// newHTTPClient ignores proxy variables, which are set for the world outside
// the cluster, and leaves redirects to subscribe.
func newHTTPClient(security *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:       security,
			TLSHandshakeTimeout:   dialTimeout,
			ResponseHeaderTimeout: callTimeout,
			IdleConnTimeout:       time.Minute,
			MaxIdleConnsPerHost:   8,
			DisableCompression:    true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// httpError is an answer other than success.
type httpError struct {
	code           int
	body, location string
}

func (e *httpError) Error() string {
	status := fmt.Sprintf("%d %s", e.code, http.StatusText(e.code))
	if e.body == "" || strings.HasPrefix(e.body, status) {
		return status
	}
	return status + ": " + e.body
}

func statusCode(err error) int {
	if answer := (*httpError)(nil); errors.As(err, &answer) {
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
	defer res.Body.Close()
	if res.StatusCode == http.StatusOK {
		return fmt.Errorf("unexpected content type: %q", kind)
	}
	body, _ := io.ReadAll(io.LimitReader(res.Body, 300))
	return &httpError{res.StatusCode, strings.Join(strings.Fields(string(body)), " "), res.Header.Get("Location")}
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
	if c.config.Principal != "" {
		request.SetBasicAuth(c.config.Principal, c.config.Secret)
	}
	return request, nil
}

// post sends one call, and returns an answer of success, whose body the caller closes.
func (c *Client) post(ctx context.Context, endpoint, streamID string, call encoding.Marshaler) (*http.Response, error) {
	body, err := call.Marshal()
	if err != nil {
		return nil, err
	}
	request, err := c.newRequest(ctx, endpoint, streamID, body)
	if err != nil {
		return nil, err
	}
	res, err := c.http.Do(request)
	if err != nil {
		return nil, c.explainAccess(endpoint, errors.Unwrap(err)) // without the address, which callers name themselves
	}
	return res, c.explainAccess(endpoint, checkAnswer(res))
}

// ask makes a call to the operator API of the master or agent at base.
func (c *Client) ask(ctx context.Context, base string, call encoding.Marshaler, decode func([]byte) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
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

// readRecord reads the next message of a RecordIO stream. mesos-go's reader stops
// at 4 MiB, and if given a higher limit keeps a buffer of half that size.
func readRecord(stream *bufio.Reader) ([]byte, error) {
	line, err := stream.ReadSlice('\n')
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	size, err := strconv.ParseUint(string(bytes.TrimSpace(line)), 10, 63)
	if err != nil {
		return nil, errors.New("the answer is not an event stream")
	}
	return readMessage(stream, int64(size))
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
		return nil, errTooLarge
	}
	return data, err
}
