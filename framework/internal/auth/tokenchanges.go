package auth

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
)

// Tokens are made and revoked with no server, which alone can write the audit log. So each change leaves its audit record
// in the file of tokens, in the same write, and the server moves it from there.

// auditRecord describes a change that this process makes.
func auditRecord(action string, t Token) audit.Record {
	detail := "role " + string(t.Role)
	if t.RunAs != nil {
		detail += ", runs as " + t.RunAs.IDs
	}
	if !t.ExpiresAt.IsZero() {
		detail += ", expires " + t.ExpiresAt.UTC().Format(time.RFC3339)
	}
	return audit.Record{
		At: time.Now().UTC(), Actor: audit.Actor{From: LocalAccount()},
		Action: action, Kind: audit.Token, Name: t.ID(), Owner: t.User, Detail: detail,
	}
}

// LocalAccount names the account of this process, and the one that has started it through sudo.
func LocalAccount() string {
	uid := strconv.Itoa(os.Getuid())
	var names []string
	if account, err := user.LookupId(uid); err == nil {
		names = append(names, account.Username)
	}
	if caller := os.Getenv("SUDO_USER"); userName.MatchString(caller) {
		names = append(names, "sudo by "+caller)
	} else if caller != "" {
		names = append(names, fmt.Sprintf("sudo by %.64q", caller))
	}
	if names == nil {
		return "uid " + uid
	}
	return fmt.Sprintf("uid %s (%s)", uid, strings.Join(names, ", "))
}

// SameChange reports whether two records are of one change of a token.
func SameChange(a, b audit.Record) bool {
	return a.Kind == b.Kind && a.Name == b.Name && a.Action == b.Action && a.At.Equal(b.At)
}

// Unaudited returns the records that wait in the file of tokens, the oldest first.
func (k *Keyring) Unaudited() []audit.Record {
	if k == nil {
		return nil
	}
	tokens, _ := k.current()
	return slices.Clone(tokens.unaudited)
}

var errUnchanged = errors.New("there is nothing to change")

// MarkAudited takes records that are in the audit log out of the file.
func (k *Keyring) MarkAudited(records []audit.Record) error {
	err := k.file.change(func(file *fileFormat) error {
		before := len(file.Unaudited)
		file.Unaudited = slices.DeleteFunc(file.Unaudited, func(waiting audit.Record) bool {
			return slices.ContainsFunc(records, func(done audit.Record) bool { return SameChange(waiting, done) })
		})
		if len(file.Unaudited) == before {
			return errUnchanged
		}
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}
