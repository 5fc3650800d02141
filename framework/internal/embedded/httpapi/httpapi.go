// Package httpapi contains the rules that all of Mesos's v1 HTTP APIs share:
// authentication, the encoding, and the statuses that refuse a request.
package httpapi

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

// A Message is one of mesos-go's generated types.
type Message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Protobuf is the media type of calls and answers. Mesos also speaks JSON, which tfmesos never sends it.
const Protobuf = "application/x-protobuf"

type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

// Refuse returns an error that a Handler turns into a response with this status.
func Refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// Unimplemented refuses a call that tfmesos does not make.
func Unimplemented(call any) error {
	return Refuse(http.StatusNotImplemented, "%v", protocol.Unimplemented(call))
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
	return func(w http.ResponseWriter, r *http.Request) error {
		principal, secret, _ := r.BasicAuth()
		if c != (Credential{}) && (principal != c.Principal || subtle.ConstantTimeCompare([]byte(secret), []byte(c.Secret)) != 1) {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Basic realm=%q", realm))
			return Refuse(http.StatusUnauthorized, "401 Unauthorized.")
		}
		Trust(r)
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
	// The comparisons are exact, so that a charset parameter is refused.
	switch kind := r.Header.Get("Content-Type"); {
	case kind == "":
		return Refuse(http.StatusBadRequest, "Expecting 'Content-Type' to be present")
	case kind != Protobuf:
		return Refuse(http.StatusUnsupportedMediaType, "Expecting 'Content-Type' of %s", Protobuf)
	case call.Unmarshal(body) != nil:
		return Refuse(http.StatusBadRequest, "Failed to parse body into Call protobuf")
	case r.Header.Get("Accept") != Protobuf:
		return Refuse(http.StatusNotAcceptable, "Expecting 'Accept' to allow '%s'", Protobuf)
	}
	return nil
}

// Respond answers with one message.
func Respond(w http.ResponseWriter, m Message) error {
	body, err := m.Marshal()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", Protobuf)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // fails only if the client has gone
	return nil
}
