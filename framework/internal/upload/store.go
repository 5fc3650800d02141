package upload

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

// Retention is how long an archive is kept after a run last named it.
const Retention = 24 * time.Hour

const (
	keyFile    = "key"
	suffix     = ".tar.gz"
	tempPrefix = "incoming-"
	// senderMark follows an archive's id in the name of an empty file, which says that a user has sent it.
	senderMark = ".from-"
)

// ErrUnknown says that an id names no stored archive.
var ErrUnknown = errors.New("there is no such upload")

var validID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// A Store keeps archives in a folder, each under its SHA-256, which is its id.
// An archive's modification time is when it was last wanted.
type Store struct {
	dir string
	// key is the server's. It makes each archive's address and its own key, and the certificate for executors.
	key []byte

	mu       sync.Mutex // keeps Prune from removing what has just been wanted
	keySaved bool
	sent     map[string]sent // by user
}

// Open returns the store in a folder, which is made with the first archive.
func Open(dir string) (*Store, error) {
	key, err := os.ReadFile(filepath.Join(dir, keyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot open the uploads: %w", err)
	}
	s := &Store{dir: dir, key: key, keySaved: len(key) > 0, sent: map[string]sent{}}
	if !s.keySaved {
		s.key = []byte(rand.Text())
	}
	return s, nil
}

// SaveKey makes the folder, and has what follows from the key stay the same after a restart.
func (s *Store) SaveKey() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.Mkdir(s.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	} else if s.keySaved {
		return nil
	}
	key := filepath.Join(s.dir, keyFile)
	err := cmp.Or(os.WriteFile(key, s.key, 0o600), disk.Sync(key), disk.Sync(s.dir), disk.Sync(filepath.Dir(s.dir)))
	s.keySaved = err == nil
	return err
}

// Put checks an archive that a user has sent and returns its id, by which time it would survive a crash.
func (s *Store) Put(archive io.Reader, user string) (id string, err error) {
	if err := s.SaveKey(); err != nil {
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
	return id, s.commit(temp.Name(), id, user, size)
}

func (s *Store) commit(temp, id, user string, size int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteSent(id, user, size)
	return cmp.Or(os.Rename(temp, s.file(id)), os.WriteFile(s.senderFile(id, user), nil, 0o600), disk.Sync(s.dir))
}

func (s *Store) file(id string) string { return filepath.Join(s.dir, id+suffix) }

func (s *Store) senderFile(id, user string) string {
	return filepath.Join(s.dir, fmt.Sprintf("%s%s%x", id, senderMark, user))
}

// SentBy reports whether this user has sent the archive. To know its id gives no right to it.
func (s *Store) SentBy(id, user string) bool {
	_, err := os.Stat(s.senderFile(id, user))
	return validID.MatchString(id) && err == nil
}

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
	for _, file := range files {
		if id, _, isMark := strings.Cut(file.Name(), senderMark); isMark && !exists(s.dir, id+suffix) {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, file.Name())))
		}
	}
	return err
}
