package client

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type response struct {
	header http.Header
	body   []byte
	// foreign is the error to give if the body turns out to be no tfmesos server's.
	foreign error
}

func (c *Client) do(ctx context.Context, method, path string, query url.Values, body []byte) (response, error) {
	return c.send(ctx, method, path, query, "application/json", body)
}

// send returns a successful answer. It repeats the request where that is safe and may help.
func (c *Client) send(ctx context.Context, method, path string, query url.Values, bodyType string, body []byte) (response, error) {
	var answer response
	err := c.repeat(ctx, method, func() error {
		res, err := c.open(ctx, method, path, query, bodyType, body)
		if err != nil {
			return err
		}
		defer res.Body.Close()
		answer, err = c.read(res)
		return err
	})
	if err == nil && method != http.MethodGet {
		answer.foreign = outcomeUnknown(answer.foreign)
	}
	return answer, err
}

// withTimeout returns a client whose requests may take this long, or any time for 0.
func (c *Client) withTimeout(timeout time.Duration) *Client {
	other := *c
	other.HTTP = new(*c.HTTP)
	other.HTTP.Timeout = timeout
	return &other
}

// open sends a request once, and returns when a successful answer has begun.
func (c *Client) open(ctx context.Context, method, path string, query url.Values, bodyType string, body []byte) (*http.Response, error) {
	target := *c.base
	target.Path, target.RawPath, target.RawQuery = strings.TrimRight(c.base.Path, "/")+path, "", query.Encode()
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if method == http.MethodPost {
		req.Header.Set("Content-Type", bodyType)
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if c.key != "" {
		req.Header.Set(IdempotencyKeyHeader, c.key)
	}
	if c.cursor != "" {
		req.Header.Set("Last-Event-ID", c.cursor)
	}

	via := *c.HTTP
	via.CheckRedirect = func(next *http.Request, before []*http.Request) error { return c.checkRedirect(path, next, before) }
	res, err := via.Do(req)
	if redirect, ok := errors.AsType[*redirectError](err); ok {
		return nil, redirect
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach the server at %s: %w%s", c.URL(), errors.Unwrap(err), connectFix(err))
	}
	if res.StatusCode < http.StatusMultipleChoices {
		return res, nil
	}
	defer res.Body.Close()
	return nil, c.refusal(res)
}

// redirectError is a redirect that was not followed.
type redirectError struct{ error }

// checkRedirect follows a redirect only if the same request arrives, and the token reaches nobody else.
func (c *Client) checkRedirect(path string, next *http.Request, before []*http.Request) error {
	const most = 10
	first, to := before[0], *next.URL
	prefix, sameRoute := strings.CutSuffix(to.Path, path)
	to.Path, to.RawPath, to.RawQuery = prefix, "", ""
	harm, fix := "", "; if that is the server, give it as the server's address"
	switch {
	case !sameRoute:
		harm, fix = "which is not the route that was asked for", "; check the server's address, and whether a proxy in front of it wants a login"
	case next.Method != first.Method:
		harm = fmt.Sprintf("which would turn this %s into a %s", first.Method, next.Method)
	case next.URL.Query().Encode() != first.URL.RawQuery:
		harm = "which would change the request's parameters"
	case before[len(before)-1].URL.Scheme == "https" && to.Scheme != "https":
		harm = "which has no TLS"
	case c.Token != "" && !strings.EqualFold(to.Hostname(), first.URL.Hostname()):
		harm = "and the token is not sent to another host"
	case len(before) >= most:
		harm, fix = "and the redirects do not end", "; check the proxy in front of the server"
	default:
		return nil
	}
	return &redirectError{fmt.Errorf("%s answered %q, a redirect to %s, %s%s", c.URL(), next.Response.Status, to.Redacted(), harm, fix)}
}

// connectFix returns what to add to an error in connecting, if the remedy is known.
func connectFix(err error) string {
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "; start tfmesos serve there, or name another with --server or TFMESOS_SERVER"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "; name the certificate of its authority with --server-ca or TFMESOS_SERVER_CA"
	case errors.Is(err, http.ErrSchemeMismatch):
		return "; start its address with http://"
	}
	return ""
}

func (c *Client) read(res *http.Response) (response, error) {
	data, err := io.ReadAll(res.Body)
	if err != nil {
		return response{}, fmt.Errorf("lost the server at %s: %w", c.URL(), err)
	}
	return response{res.Header, data, c.foreign(res)}, nil
}

// refusal returns the error in an answer that is no success.
func (c *Client) refusal(res *http.Response) error {
	read, err := c.read(res)
	answer := &Error{Status: res.StatusCode, retryAfter: res.Header.Get("Retry-After")}
	switch {
	case err != nil:
		return err
	case res.StatusCode == http.StatusBadRequest && bytes.Contains(read.body, []byte("HTTP request to an HTTPS server")):
		return &foreignError{res.StatusCode, fmt.Sprintf("the server at %s speaks TLS; start its address with https:// instead", c.URL())}
	case res.StatusCode == http.StatusGatewayTimeout, json.Unmarshal(read.body, answer) != nil, answer.Message == "":
		return read.foreign // only a proxy gives a 504, whatever its body
	}
	return answer
}

// foreignError is an answer from something other than a tfmesos server, such as a proxy in front of one.
type foreignError struct {
	status int
	text   string
}

func (e *foreignError) Error() string { return e.text }

func (c *Client) foreign(res *http.Response) error {
	hint := "check the server's address, and any proxy in front of it"
	switch status := res.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		hint = "a proxy in front of the server may want a login of its own"
	case status == http.StatusRequestEntityTooLarge:
		hint = "a proxy in front of the server may limit the size of requests"
	case status >= http.StatusInternalServerError:
		hint = "a proxy in front of the server may have had no answer from it"
	}
	return &foreignError{res.StatusCode, fmt.Sprintf("%s answered %q, and not as a tfmesos server does; %s", c.URL(), res.Status, hint)}
}

// decode reads one of the API's types. Any JSON object would pass for one that is empty, so it also looks for a field that T always has.
func decode[T any](res response, err error) (T, error) {
	var value, none T
	if err != nil {
		return none, err
	}
	var fields map[string]skipped
	if json.Unmarshal(res.body, &fields) != nil || json.Unmarshal(res.body, &value) != nil {
		return none, res.foreign
	}
	if _, found := fields[firstRequiredField(reflect.TypeFor[T]())]; !found {
		return none, res.foreign
	}
	return value, nil
}

// skipped is a JSON value that is not kept.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func firstRequiredField(t reflect.Type) string {
	for field := range t.Fields() {
		if name, _, optional := strings.Cut(field.Tag.Get("json"), ","); !optional {
			return name
		}
	}
	return ""
}

// setExperiment adds nothing for nil.
func setExperiment(query url.Values, index *int) {
	if index != nil {
		query.Set("experiment", strconv.Itoa(*index))
	}
}
