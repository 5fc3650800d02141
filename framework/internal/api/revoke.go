package api

import (
	"errors"
	"io"
	"net/http"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

var errRevoked = errors.New("the token was revoked or expired while the request was under way")

// untilRevoked checks an authorized request's token again at each piece of its body, or
// for a read of its reply. Its client could otherwise keep either open for as long as it liked.
func (s *Server) untilRevoked(w http.ResponseWriter, r *http.Request, right auth.Right) (http.ResponseWriter, *http.Request) {
	if right == auth.None {
		return w, r
	}
	role, sent := auth.From(r.Context()).Role, token(r)
	revoked := func() bool { return s.Keyring.Required() && s.Keyring.Identify(sent).Role != role }
	if onlyReads(r) {
		return &revocableReply{ResponseWriter: w, revoked: revoked}, r
	}
	r.Body = revocableBody{r.Body, revoked}
	return w, r
}

type revocableBody struct {
	io.ReadCloser
	revoked func() bool
}

// Read checks afterwards, since the client chooses how long it blocks.
func (b revocableBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.revoked() {
		return 0, errRevoked
	}
	return n, err
}

type revocableReply struct {
	http.ResponseWriter
	revoked func() bool
	begun   bool
}

// Write lets the first piece through, which for most replies is the whole.
func (w *revocableReply) Write(p []byte) (int, error) {
	if w.begun && w.revoked() {
		return 0, errRevoked
	}
	w.begun = true
	return w.ResponseWriter.Write(p)
}

// Unwrap is for http.ResponseController.
func (w *revocableReply) Unwrap() http.ResponseWriter { return w.ResponseWriter }
