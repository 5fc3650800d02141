// Package httpapi holds the rules that all of Mesos's v1 HTTP APIs share:
// authentication, the two encodings, and the statuses that refuse a request.
package httpapi

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
)

// A Message is one of mesos-go's generated types.
type Message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// An Encoding is the media type of a call or its answer.
type Encoding string

// The encodings that Mesos speaks.
const (
	JSON     Encoding = "application/json"
	Protobuf Encoding = "application/x-protobuf"
)

// Marshal encodes m.
func (e Encoding) Marshal(m Message) ([]byte, error) {
	if e == JSON {
		return json.Marshal(m)
	}
	return m.Marshal()
}

type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

// Refuse returns an error that a Handler turns into a response with this status.
func Refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// A Handler serves a request, or returns an error before writing anything.
type Handler func(http.ResponseWriter, *http.Request) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	status := http.StatusInternalServerError
	if refused, ok := errors.AsType[*refusal](err); ok {
		status = refused.status
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, err.Error()) // fails only if the client has gone
}

// A Credential is an HTTP basic credential. The zero value admits everyone.
type Credential struct {
	Principal, Secret string
}

// Guard returns h behind the credential.
func (c Credential) Guard(realm string, h Handler) Handler {
	if c == (Credential{}) {
		return h
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		principal, secret, _ := r.BasicAuth()
		if principal != c.Principal || subtle.ConstantTimeCompare([]byte(secret), []byte(c.Secret)) != 1 {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Basic realm=%q", realm))
			return Refuse(http.StatusUnauthorized, "401 Unauthorized.")
		}
		return h(w, r)
	}
}

// ReadCall decodes the body of a POST into call.
func ReadCall(w http.ResponseWriter, r *http.Request, call Message) error {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return Refuse(http.StatusMethodNotAllowed, "405 Method Not Allowed. Expecting one of { 'POST' }, but received '%s'", r.Method)
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Refuse(http.StatusBadRequest, "Failed to read the body: %v", err)
	}
	// The comparison is exact, so that a charset parameter is refused.
	switch Encoding(r.Header.Get("Content-Type")) {
	case "":
		return Refuse(http.StatusBadRequest, "Expecting 'Content-Type' to be present")
	case Protobuf:
		if call.Unmarshal(body) != nil {
			return Refuse(http.StatusBadRequest, "Failed to parse body into Call protobuf")
		}
	case JSON:
		if err := json.Unmarshal(body, call); err != nil {
			return Refuse(http.StatusBadRequest, "Failed to parse body into JSON: %v", err)
		}
		// Only the protobuf codec notices a missing required field.
		if _, err := call.Marshal(); err != nil {
			return Refuse(http.StatusBadRequest, "Failed to convert JSON into Call protobuf: %v", err)
		}
	default:
		return Refuse(http.StatusUnsupportedMediaType, "Expecting 'Content-Type' of %s or %s", JSON, Protobuf)
	}
	return nil
}

// Negotiate picks the encoding of the answer. JSON wins if both are acceptable.
func Negotiate(r *http.Request) (Encoding, error) {
	for _, e := range []Encoding{JSON, Protobuf} {
		if accepts(r.Header.Get("Accept"), e) {
			return e, nil
		}
	}
	return "", Refuse(http.StatusNotAcceptable, "Expecting 'Accept' to allow '%s' or '%s'", Protobuf, JSON)
}

func accepts(header string, e Encoding) bool {
	if header == "" {
		return true
	}
	for _, pattern := range []string{string(e), "application/*", "*/*"} {
		for item := range strings.SplitSeq(header, ",") {
			if mediaType, params, err := mime.ParseMediaType(item); err == nil && mediaType == pattern {
				q, err := strconv.ParseFloat(params["q"], 64)
				return err != nil || q > 0
			}
		}
	}
	return false
}

// Respond answers with one message.
func Respond(w http.ResponseWriter, e Encoding, m Message) error {
	body, err := e.Marshal(m)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", string(e))
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // fails only if the client has gone
	return nil
}
