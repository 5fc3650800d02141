package auth

import (
	"cmp"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// Ownership says who has rights to one run of a job.
type Ownership struct {
	Job, Owner, Team string
	Shared           bool
}

// Of returns the ownership of a job.
func Of(spec *job.Spec) Ownership { return Ownership{spec.ID, spec.Owner, spec.Team, spec.Shared} }

// Teams knows who is in which team at present.
type Teams interface{ InTeam(user, team string) bool }

// Owns reports whether this is an admin, or the user who is a job's owner.
func (who Identity) Owns(owner string) bool {
	return who.Role == Admin || who.Role != "" && who.User != "" && who.User == owner
}

// InTeam reports whether this is a member of the team. Nobody is one of the team "".
func (who Identity) InTeam(team string) bool {
	return team != "" && who.User != "" && who.Teams != nil && who.Teams.InTeam(who.User, team)
}

// May reports whether this user has one of the rights Own, Change and Results to a job.
func (who Identity) May(right Right, o Ownership) bool {
	return who.Owns(o.Owner) || right != Own && who.InTeam(o.Team) || right == Results && o.Shared && who.Role != ""
}

// CheckJob refuses what May does not allow. Before a change, call it within
// the same Engine.Update, since a finished job's id can pass to another user.
func (who Identity) CheckJob(right Right, o Ownership) error {
	refuse := func(rule string, args ...any) error {
		return refusal.Forbidden.Because("job %s belongs to %s; "+rule, append([]any{o.Job, cmp.Or(o.Owner, "the operator")}, args...)...)
	}
	switch {
	case who.May(right, o):
		return nil
	case right == Own && who.May(Results, o):
		return refuse("only its owner or an admin may enter its tasks, see its definition, or delete its results")
	case o.Team != "":
		return refuse("only its owner, team %s or an admin may change it%s", o.Team, orRead(o))
	}
	return refuse("only its owner or an admin may change it%s", orRead(o))
}

func orRead(o Ownership) string {
	if o.Shared {
		return " or reuse its id"
	}
	return ", reuse its id, or read its logs and files"
}
