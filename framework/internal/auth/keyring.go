package auth

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// clockGrain is how far apart two writes must be for every file system to give them different times.
const clockGrain = 2 * time.Second

// Keyring has the tokens that a server accepts. A nil Keyring is that of a server without any.
type Keyring struct {
	operator atomic.Pointer[string] // nil until the server has had a token of its own
	file     File
	warn     func(error)

	mu sync.Mutex
	// inUse stays set once there has been a file, so that losing it does not open the server.
	inUse   bool
	read    fs.FileInfo // nil if the file has to be read again
	tokens  tokenSet
	problem string
}

type tokenSet struct {
	all       []Token
	byHash    map[string]Token
	unaudited []audit.Record
}

// NewKeyring returns a keyring with the server's own token, unless that is "".
func NewKeyring(operator string) *Keyring {
	k := &Keyring{}
	k.SetOperator(operator)
	return k
}

// SetOperator replaces the server's own token. With "" it has none, and if it has had one, a request still needs a token.
func (k *Keyring) SetOperator(token string) {
	if token != "" || k.operator.Load() != nil {
		k.operator.Store(&token)
	}
}

func (k *Keyring) isOperator(digest string) bool {
	operator := k.operator.Load()
	return operator != nil && *operator != "" && subtle.ConstantTimeCompare([]byte(digest), []byte(hash(*operator))) == 1
}

// Follow adds the tokens of a file, as it is at each request. It need not exist yet. While it
// cannot be read none of its tokens counts, and warn hears why. Call Follow before any other method.
func (k *Keyring) Follow(file File, warn func(error)) error {
	if _, err := file.Read(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	k.file, k.warn = file, warn
	return nil
}

// current returns the users' tokens, and whether the server has or had a file of them.
func (k *Keyring) current() (tokens tokenSet, inUse bool) {
	if k.file == "" {
		return tokenSet{}, false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	info, err := os.Stat(string(k.file))
	switch {
	case errors.Is(err, fs.ErrNotExist) && !k.inUse:
		return tokenSet{}, false
	case err == nil && k.read != nil && os.SameFile(info, k.read) && info.ModTime().Equal(k.read.ModTime()):
		return k.tokens, true
	}

	contents, err := k.file.read()
	k.inUse, k.read, k.tokens = true, nil, tokenSet{contents.Tokens, make(map[string]Token, len(contents.Tokens)), contents.Unaudited}
	for _, record := range contents.Tokens {
		k.tokens.byHash[record.SHA256] = record
	}
	if err == nil {
		k.problem = ""
		if info != nil && time.Since(info.ModTime()) > clockGrain {
			k.read = info
		}
	} else if k.problem != err.Error() {
		k.problem = err.Error()
		k.warn(err)
	}
	return k.tokens, true
}

// Required reports whether a request needs a token.
func (k *Keyring) Required() bool {
	if k == nil {
		return false
	}
	_, inUse := k.current()
	return inUse || k.operator.Load() != nil
}

// HasUsers reports whether any user has a token that has not expired.
func (k *Keyring) HasUsers() bool {
	tokens, _ := k.current()
	return slices.ContainsFunc(tokens.all, func(t Token) bool { return !t.Expired(time.Now()) })
}

// Identify returns whose token this is, or the zero Identity.
func (k *Keyring) Identify(token string) Identity {
	digest := hash(token)
	if k.isOperator(digest) {
		return Operator
	}
	tokens, _ := k.current()
	if record, ok := tokens.byHash[digest]; ok && !record.Expired(time.Now()) {
		return Identity{User: record.User, Role: record.Role, RunAs: record.Account(tokens.all)}
	}
	return Identity{}
}

// Guessable reports whether the token is the server's own, and so short that trying many could find it.
func (k *Keyring) Guessable(token string) bool {
	const enough = 20
	return k != nil && len(token) < enough && k.isOperator(hash(token))
}

// RightsOf returns the rights of a stored job, which had an account or nil, when someone other than its owner runs it again.
// The owner's tokens may all have been revoked.
func (k *Keyring) RightsOf(owner string, had *job.Account) (admin bool, runAs *job.Account) {
	if k == nil || owner == "" {
		return owner == "", had
	}
	tokens, _ := k.current()
	if runAs = cmp.Or(namedAccount(tokens.all, owner), had); runAs != nil {
		return false, runAs
	}
	if slices.ContainsFunc(tokens.all, func(t Token) bool { return t.User == owner && t.Role == Admin && !t.Expired(time.Now()) }) {
		return true, nil
	}
	return false, PrivateAccount(owner)
}

// Knows reports whether a user has a token that has not expired.
func (k *Keyring) Knows(user string) bool {
	tokens, _ := k.current()
	return slices.ContainsFunc(tokens.all, func(t Token) bool { return t.User == user && !t.Expired(time.Now()) })
}
