package mesos

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/client"
	"github.com/mesos/mesos-go/api/v1/lib/encoding"
	"github.com/mesos/mesos-go/api/v1/lib/httpcli"
)

const (
	dialTimeout = 5 * time.Second
	callTimeout = 15 * time.Second
)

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
			TLSClientConfig:       withMesosCiphers(security),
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

func toHTTPError(res *http.Response) error {
	if res.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(res.Body, 300))
	return &httpError{res.StatusCode, strings.Join(strings.Fields(string(body)), " "), res.Header.Get("Location")}
}

// post sends one call. The response is nil if the class expects no data.
func (c *Client) post(ctx context.Context, endpoint string, call encoding.Marshaler, class client.ResponseClass,
	options ...httpcli.RequestOpt,
) (mesos.Response, error) {
	do := func(req *http.Request) (*http.Response, error) {
		if c.config.Principal != "" {
			req.SetBasicAuth(c.config.Principal, c.config.Secret)
		}
		return c.http.Do(req)
	}
	cli := httpcli.New(httpcli.Endpoint(endpoint), httpcli.Do(do), httpcli.ErrorMapper(toHTTPError))
	res, err := cli.Send(client.RequestSingleton(call), class, append(options, httpcli.Context(ctx))...)
	if wrapped := (*url.Error)(nil); errors.As(err, &wrapped) {
		err = wrapped.Err // callers name the address themselves
	}
	if err != nil {
		return nil, c.explainAccess(endpoint, err)
	}
	return res, nil
}

// ask makes a call to the operator API of the master or agent at base.
func (c *Client) ask(ctx context.Context, base string, call encoding.Marshaler, reply encoding.Unmarshaler) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	res, err := c.post(ctx, base+"/api/v1", call, client.ResponseClassSingleton)
	if err != nil {
		return err
	}
	if res == nil {
		return errors.New("the answer was empty")
	}
	defer res.Close()
	return res.Decode(reply)
}
