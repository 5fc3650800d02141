package mesos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/client"
	"github.com/mesos/mesos-go/api/v1/lib/encoding"
	"github.com/mesos/mesos-go/api/v1/lib/httpcli"
)

const (
	defaultMasterPort = "5050"
	dialTimeout       = 5 * time.Second
	callTimeout       = 15 * time.Second
)

// ParseMasters reads a comma-separated list of masters, each HOST, HOST:PORT or a URL.
func ParseMasters(list string) ([]string, error) {
	if strings.HasPrefix(list, "zk://") {
		return nil, errors.New("zk:// is not supported; list the masters themselves, as in m1:5050,m2:5050")
	}
	var masters []string
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimPrefix(strings.TrimSpace(item), "master@")
		bare := !strings.Contains(item, "://")
		if bare {
			item = "http://" + item
		}
		u, err := url.Parse(item)
		switch {
		case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
			return nil, errors.New("each master must be HOST, HOST:PORT or an http(s) URL")
		case u.User != nil:
			return nil, errors.New("give the credential with --principal and --secret-file, not in the URL")
		case bare && u.Port() == "":
			u.Host = net.JoinHostPort(u.Hostname(), defaultMasterPort)
		}
		masters = append(masters, u.Scheme+"://"+u.Host+strings.TrimRight(u.EscapedPath(), "/"))
	}
	return masters, nil
}

// newHTTPClient ignores proxy variables, which are set for the world outside
// the cluster, and leaves redirects to subscribe.
func newHTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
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
		return nil, err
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
