package auth

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// FileName is the name of the users' tokens in a server's data folder.
const FileName = "tokens.json"

// prefix lets a scanner for leaked secrets recognise a token.
const prefix = "tfmesos_"

var (
	// A user's name is also that of a folder, of secrets or on the agents.
	userName   = regexp.MustCompile(`^\w[\w.@-]{0,63}$`)
	accountIDs = regexp.MustCompile(`^\d{1,10}:\d{1,10}$`)
	hashForm   = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Token is the record of a token, from which the token cannot be recovered.
type Token struct {
	// SHA256 needs no salt and no slow hash, since a token is 128 random bits or more.
	SHA256    string       `json:"sha256"`
	User      string       `json:"user"`
	Role      Role         `json:"role"`
	RunAs     *job.Account `json:"runAs,omitempty"`
	CreatedAt time.Time    `json:"createdAt"`
	ExpiresAt time.Time    `json:"expiresAt,omitzero"`
}

// ID names a token in lists and commands.
func (t Token) ID() string { return t.SHA256[:12] }

// Expired reports whether the token's time is over.
func (t Token) Expired(now time.Time) bool { return !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt) }

func (t Token) check() error {
	switch {
	case !userName.MatchString(t.User):
		return fmt.Errorf("%q cannot name a user; use up to 64 letters, digits and the signs _ . @ -, and start with a letter or digit", t.User)
	case !slices.Contains([]Role{Reader, User, Admin}, t.Role):
		return fmt.Errorf("%q is not a role; give %s, %s or %s", t.Role, Reader, User, Admin)
	case t.RunAs != nil && !accountIDs.MatchString(t.RunAs.IDs):
		return fmt.Errorf("%q is not UID:GID; give two numbers, such as 1000:1000", t.RunAs.IDs)
	case t.RunAs != nil && t.RunAs.Name != "" && !userName.MatchString(t.RunAs.Name):
		return fmt.Errorf("%q is not an account's name", t.RunAs.Name)
	case !hashForm.MatchString(t.SHA256):
		return fmt.Errorf("a token of %s has no valid sha256", t.User)
	}
	return nil
}

func hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// File is the path of a file of tokens.
type File string

type fileFormat struct {
	Tokens []Token `json:"tokens"`
	// Unaudited has the records of changes that no server has yet put in its audit log.
	Unaudited []audit.Record `json:"unaudited,omitempty"`
}

// Read returns the records. Its error is fs.ErrNotExist if no token was ever made.
func (f File) Read() ([]Token, error) {
	contents, err := f.read()
	return contents.Tokens, err
}

func (f File) read() (fileFormat, error) {
	file, err := os.Open(string(f))
	if err != nil {
		return fileFormat{}, err
	}
	defer file.Close()
	if err := checkWriters(file); err != nil {
		return fileFormat{}, err
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return fileFormat{}, err
	}
	contents, err := parse(data)
	if err != nil {
		return fileFormat{}, fmt.Errorf("%s is damaged, or from a newer tfmesos: %w; restore it, or remove it and make the tokens anew", f, err)
	}
	return contents, nil
}

// checkWriters refuses a file in which another account could have put a token, as in a data folder under /tmp.
func checkWriters(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	dir, err := os.Stat(filepath.Dir(file.Name()))
	if err != nil {
		return err
	}
	owner := func(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
	switch {
	case !slices.Contains([]int{0, os.Geteuid(), owner(dir)}, owner(info)):
		return fmt.Errorf("%s belongs to uid %d, which is not the server's account; remove it, or check it and change its owner", file.Name(), owner(info))
	case info.Mode()&0o002 != 0:
		return fmt.Errorf("every account can write to %s; check it, and run chmod 600 on it", file.Name())
	}
	return nil
}

// parse refuses an unknown key, which might have restricted its token.
func parse(data []byte) (file fileFormat, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&file); err != nil {
		return fileFormat{}, err
	}
	for _, token := range file.Tokens {
		if err := token.check(); err != nil {
			return fileFormat{}, err
		}
	}
	return file, nil
}

// Create makes a token for the record, whose SHA256 it sets, and returns the token.
func (f File) Create(record *Token) (string, error) {
	token := prefix + rand.Text()
	record.SHA256 = hash(token)
	if err := record.check(); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o711); err != nil {
		return "", err
	}
	return token, f.change(func(file *fileFormat) error {
		err := cmp.Or(checkPrivateAccount(record.User, file.Tokens), checkNewNamespace(record.User, file.Tokens))
		file.Tokens, file.Unaudited = append(file.Tokens, *record), append(file.Unaudited, auditRecord("create", *record))
		return err
	})
}

// Revoke removes the token with this id, or else all those of the user with this name, and returns them.
func (f File) Revoke(idOrUser string) (revoked []Token, err error) {
	err = f.change(func(file *fileFormat) error {
		kept := []Token{}
		for _, token := range file.Tokens {
			if token.ID() == idOrUser || token.User == idOrUser {
				revoked, file.Unaudited = append(revoked, token), append(file.Unaudited, auditRecord("revoke", token))
			} else {
				kept = append(kept, token)
			}
		}
		if revoked == nil {
			return fmt.Errorf("%s has no token with the id or user %q; see tfmesos token ls", f, idOrUser)
		}
		file.Tokens = kept
		return nil
	})
	return revoked, err
}

// change replaces the file in one step, under a lock that keeps two commands from undoing each other.
func (f File) change(edit func(*fileFormat) error) error {
	dir, err := os.Open(filepath.Dir(string(f)))
	if err != nil {
		return err
	}
	defer dir.Close()
	// Not on the folder itself, which a running server may have locked.
	lock, err := os.OpenFile(string(f)+".lock", os.O_CREATE|os.O_RDWR|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := cmp.Or(ownLike(dir, lock), syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)); err != nil {
		return err
	}

	contents, err := f.read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := edit(&contents); err != nil {
		return err
	}
	temp, err := renameio.TempFile(dir.Name(), string(f))
	if err != nil {
		return err
	}
	defer temp.Cleanup() //nolint:errcheck // nothing reads what is left
	encoder := json.NewEncoder(temp)
	encoder.SetIndent("", "  ")
	if err := errors.Join(ownLike(dir, temp.File), encoder.Encode(contents)); err != nil {
		return err
	}
	return cmp.Or(temp.CloseAtomicallyReplace(), dir.Sync())
}

// ownLike gives root's file to the folder's owner, so that a server still reads what sudo wrote.
func ownLike(dir, file *os.File) error {
	info, err := dir.Stat()
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return file.Chown(int(owner.Uid), int(owner.Gid))
}
