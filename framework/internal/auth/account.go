package auth

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// The private ids lie above those that systemd, /etc/subuid and containers use, and below 2³¹.
const (
	firstPrivateID = 0x7000_0000
	privateIDs     = 1 << 27
)

// PrivateAccount is what a user's tasks run as if no token names an account. No login has its ids.
// They follow from the name alone, so a user keeps their files through new tokens and a restore.
func PrivateAccount(user string) *job.Account {
	sum := sha256.Sum256([]byte(user))
	id := firstPrivateID + binary.BigEndian.Uint32(sum[:])%privateIDs
	return &job.Account{IDs: fmt.Sprintf("%d:%d", id, id)}
}

// Account returns what the token's tasks run as, given all tokens. Only an admin's may have none.
func (t Token) Account(all []Token) *job.Account {
	if t.RunAs != nil || t.Role == Admin {
		return t.RunAs
	}
	if named := namedAccount(all, t.User); named != nil {
		return named
	}
	return PrivateAccount(t.User)
}

// namedAccount returns the account of the newest of a user's tokens to name one, or nil.
func namedAccount(tokens []Token, user string) *job.Account {
	var newest Token
	for _, token := range tokens {
		if token.User == user && token.RunAs != nil && !token.CreatedAt.Before(newest.CreatedAt) {
			newest = token
		}
	}
	return newest.RunAs
}

// checkPrivateAccount refuses a user who would share their ids with another.
func checkPrivateAccount(user string, tokens []Token) error {
	own := *PrivateAccount(user)
	for _, token := range tokens {
		if token.User != user && *PrivateAccount(token.User) == own {
			return fmt.Errorf("the tasks of %s and of %s would get the same uid; choose another name", user, token.User)
		}
	}
	return nil
}
