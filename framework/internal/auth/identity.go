// Package auth says who is behind a request, and what they may do.
package auth

import (
	"context"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// Role is what a token allows.
type Role string

// The roles. The zero Role is that of a request without a valid token.
const (
	// Reader sees jobs and GPUs, and the logs of its own user's jobs.
	Reader Role = "read-only"
	// User also submits jobs, and changes its own.
	User Role = "user"
	// Admin changes anyone's jobs, and the cluster.
	Admin Role = "admin"
)

// Identity is who sent a request. The zero Identity may do nothing.
type Identity struct {
	// User is "" for the server's own token, and where the server has no token.
	User string
	Role Role
	// RunAs is the account that all of this user's tasks run as. Only an admin may have none.
	RunAs *job.Account
	// Teams may be nil, for a user who is in none.
	Teams Teams
	// Token is the id of the user's token, and From the address or the local account that sent the request.
	Token, From string
}

// Operator is whoever has the server's own token, or, where it has none, is root or the server's account.
var Operator = Identity{Role: Admin}

// Right is what a route asks of a request.
type Right int

// The rights. The zero Right is the strictest, so that a route which names none is closed.
const (
	// Administer is for admins.
	Administer Right = iota
	// Own is for admins, and the owner of the job that the route's {id} or {task} names.
	Own
	// Change is also for the members of the job's team.
	Change
	// Results is for those too, and for every user if the job is shared.
	Results
	// Submit is for every token that is not read-only.
	Submit
	// Read is for every token.
	Read
	// None is for anyone, even without a token.
	None
)

// ToJob reports whether the right depends on whose a job is.
func (r Right) ToJob() bool { return r == Own || r == Change || r == Results }

// Check refuses what the role alone rules out. For a right to a job, CheckJob has to follow.
func (who Identity) Check(right Right) error {
	switch {
	case right == None, who.Role == Admin:
		return nil
	case who.Role == "":
		return refusal.Forbidden.Because("this needs a token")
	case right == Administer:
		return refusal.Forbidden.Because("only an admin may do this, and the token of %s is not an admin's", who.User)
	case right == Submit && who.Role != User:
		return refusal.Forbidden.Because("the token of %s is read-only; ask the operator for one that may change jobs", who.User)
	}
	return nil
}

// Actor returns who this is, for the audit log.
func (who Identity) Actor() audit.Actor {
	return audit.Actor{User: who.User, Token: who.Token, From: who.From}
}

// TokenID returns the id of a user's token, as tfmesos token ls shows it.
func TokenID(token string) string { return Token{SHA256: hash(token)}.ID() }

type contextKey struct{}

// With returns a context that carries the identity.
func With(ctx context.Context, who Identity) context.Context {
	return context.WithValue(ctx, contextKey{}, who)
}

// From returns the identity of the request whose context this is.
func From(ctx context.Context) Identity {
	who, _ := ctx.Value(contextKey{}).(Identity)
	return who
}
