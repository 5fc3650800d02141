package upload

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Retention is how long an archive is kept after a run last named it.
const Retention = 24 * time.Hour

const (
	keyFile    = "key"
	suffix     = ".tar.gz"
	tempPrefix = "incoming-"
)

// ErrUnknown says that an id names no stored archive.
var ErrUnknown = errors.New("there is no such upload")

var validID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// A Store keeps archives in a folder, each under its SHA-256, which is its id.
// An archive's modification time is when it was last wanted.
type Store struct {
	dir string
	// key makes the addresses, which knowing an archive's contents must not reveal.
	key []byte

	mu       sync.Mutex // keeps Prune from removing what has just been wanted
	keySaved bool
}

// Open returns the store in a folder, which is made with the first archive.
func Open(dir string) (*Store, error) {
	key, err := os.ReadFile(filepath.Join(dir, keyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot open the uploads: %w", err)
	}
	s := &Store{dir: dir, key: key, keySaved: len(key) > 0}
	if !s.keySaved {
		s.key = []byte(rand.Text())
	}
	return s, nil
}

// Put checks an archive and returns its id, by which time it would survive a crash.
func (s *Store) Put(archive io.Reader) (id string, err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return "", err
	}
	temp, err := os.CreateTemp(s.dir, tempPrefix)
	if err != nil {
		return "", err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()

	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(temp, hash), io.LimitReader(archive, maxArchiveBytes+1))
	if err != nil {
		return "", err
	} else if size > maxArchiveBytes {
		return "", ErrTooLarge
	}
	if err := check(io.NewSectionReader(temp, 0, size)); err != nil {
		return "", err
	}
	if err := temp.Sync(); err != nil {
		return "", err
	}
	id = hex.EncodeToString(hash.Sum(nil))
	return id, s.commit(temp.Name(), id)
}

func (s *Store) commit(temp, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.keySaved {
		key := filepath.Join(s.dir, keyFile)
		if err := cmp.Or(os.WriteFile(key, s.key, 0o600), flush(key), flush(filepath.Dir(s.dir))); err != nil {
			return err
		}
		s.keySaved = true
	}
	return cmp.Or(os.Rename(temp, s.file(id)), flush(s.dir))
}

func flush(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (s *Store) file(id string) string { return filepath.Join(s.dir, id+suffix) }

// Keep starts an archive's Retention anew, or returns ErrUnknown.
func (s *Store) Keep(id string, now time.Time) error {
	if !validID.MatchString(id) {
		return ErrUnknown
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err := os.Chtimes(s.file(id), now, now)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrUnknown
	}
	return err
}

// Prune keeps the archives in use, and removes those past their Retention, with what a crash left half written.
func (s *Store) Prune(inUse []string, now time.Time) error {
	for _, id := range inUse {
		if err := s.Keep(id, now); err != nil && !errors.Is(err, ErrUnknown) {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	files, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		ours := validID.MatchString(strings.TrimSuffix(file.Name(), suffix)) || strings.HasPrefix(file.Name(), tempPrefix)
		if info, gone := file.Info(); ours && gone == nil && now.Sub(info.ModTime()) > Retention {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, file.Name())))
		}
	}
	return err
}

// URLPath returns the path at which ServeHTTP serves an archive.
func (s *Store) URLPath(id string) string {
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte(id))
	return fmt.Sprintf("/%s/%x/%s", id, mac.Sum(nil)[:16], FileName)
}

func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if !validID.MatchString(id) || !hmac.Equal([]byte(r.URL.Path), []byte(s.URLPath(id))) {
		http.NotFound(w, r)
		return
	}
	http.ServeFile(w, r, s.file(id))
}

// Key returns the key with which ServeHTTP encrypts an archive.
func (s *Store) Key(id string) []byte {
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte("contents " + id))
	return mac.Sum(nil)
}
