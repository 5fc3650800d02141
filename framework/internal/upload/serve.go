package upload

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// Derive returns 32 secret bytes that follow from the server's key, a purpose and an id.
func (s *Store) Derive(purpose, id string) []byte {
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte(purpose + " " + id))
	return mac.Sum(nil)
}

// Key returns the key with which ServeHTTP encrypts an archive.
func (s *Store) Key(id string) []byte { return s.Derive("contents", id) }

// addresses hides an id in its archive's address, since a hash would confirm a guess at the contents.
func (s *Store) addresses() cipher.AEAD {
	block, _ := aes.NewCipher(s.Derive("addresses", "")) // fails only for a key of another length
	aead, _ := cipher.NewGCM(block)
	return aead
}

// URLPath returns the path at which ServeHTTP serves an archive. It stays the same, so that agents can cache the file.
func (s *Store) URLPath(id string) string {
	aead := s.addresses()
	nonce := s.Derive("nonce", id)[:aead.NonceSize():aead.NonceSize()]
	return "/" + base64.RawURLEncoding.EncodeToString(aead.Seal(nonce, nonce, []byte(id), nil)) + "/" + tfmesospb.UploadFile
}

// openPath opens the archive whose URLPath this is.
func (s *Store) openPath(urlPath string) (file *os.File, id string, err error) {
	aead := s.addresses()
	sealed, err := base64.RawURLEncoding.DecodeString(strings.TrimSuffix(strings.TrimPrefix(urlPath, "/"), "/"+tfmesospb.UploadFile))
	if err != nil || len(sealed) < aead.NonceSize() {
		return nil, "", ErrUnknown
	}
	plain, err := aead.Open(nil, sealed[:aead.NonceSize()], sealed[aead.NonceSize():], nil)
	if err != nil {
		return nil, "", ErrUnknown
	}
	file, err = os.Open(s.file(string(plain)))
	return file, string(plain), err
}

// ServeHTTP serves an archive encrypted, since its address shows in Mesos's state.
func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	file, id, err := s.openPath(r.URL.Path)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	encrypted, keyErr := (&tfmesospb.Upload{Key: s.Key(id)}).Crypt(file)
	info, err := file.Stat()
	if err != nil || keyErr != nil {
		http.Error(w, "the upload cannot be read", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(info.Size(), 10)) // Mesos caches only what it can reserve room for
	if r.Method != http.MethodHead {
		_, _ = io.Copy(w, encrypted) // the agent sees that it is short
	}
}
