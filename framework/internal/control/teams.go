package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// InTeam implements auth.Teams.
func (c *Control) InTeam(user, team string) bool { return c.Rules().Sharing.InTeam(user, team) }

func (c *Control) teamMembers(name string) []string {
	for _, team := range c.Rules().Sharing.Teams {
		if team.Name == name {
			return team.Members
		}
	}
	return nil
}

func sameOwnerOrTeam(a, b *job.Spec) bool {
	return a.Owner == b.Owner || a.Team != "" && a.Team == b.Team
}

// takeOver makes a job that of the team member who runs it again. Admission then gives it their account and their secrets.
// Were it to stay its owner's, either of the two could read the other's secrets in it.
func takeOver(who auth.Identity, spec *job.Spec) {
	spec.Owner, spec.Roles = who.User, slices.Clone(spec.Roles) // they may be a stored job's
	for i := range spec.Roles {
		if role := &spec.Roles[i]; role.Account != nil {
			role.Account, role.User = nil, ""
		}
	}
}

// admitTeam keeps a job with its team when a member takes it over, and otherwise refuses a team that is not its owner's.
func (c *Control) admitTeam(who auth.Identity, spec, stored *job.Spec) (warnings []string, err error) {
	before := stored
	if latest, err := c.Records.Job(spec.ID, ""); err == nil && spec == stored {
		before = latest.Spec()
	}
	if !who.Owns(before.Owner) && who.InTeam(before.Team) && (spec != stored || !c.inOwnNamespace(who, spec.ID)) {
		if spec.Team = cmp.Or(spec.Team, before.Team); spec.Team != before.Team {
			return nil, refusal.Forbidden.Because("job %s is team %s's, and only its owner, %s, may give it to another; write that team in tfmesos.team",
				spec.ID, before.Team, cmp.Or(before.Owner, "the operator"))
		}
	}

	field, teams := fmt.Sprintf("job %s: tfmesos.team is %s", spec.ID, diag.Quote(spec.Team)), c.Rules().Sharing.TeamsOf(spec.Owner)
	switch {
	case spec.Team == "", slices.Contains(teams, spec.Team):
	case spec != stored && spec.Team == stored.Team: // its owner has left the team since
	case spec.Owner == "" && c.teamMembers(spec.Team) == nil:
		warnings = append(warnings, field+", and there is no such team here, so the job is shared with nobody")
	case spec.Owner == "":
	case teams == nil:
		err = refusal.Forbidden.Because(`%s, and %s is in no team; remove it, or ask the operator to change "sharing.teams" in the config file`, field, spec.Owner)
	default:
		err = refusal.Forbidden.Because("%s, which is not a team of %s; give one of %s", field, spec.Owner, strings.Join(teams, ", "))
	}
	return warnings, err
}

// teamAccounts returns those under which the tasks of a team's members run.
func (c *Control) teamAccounts(team string) (accounts []*job.Account) {
	for _, member := range c.teamMembers(team) {
		if _, account := c.config.Keyring.RightsOf(member, nil); account != nil {
			accounts = append(accounts, account)
		}
	}
	return accounts
}

// openInputs lets the new runs into the output folders of their teams' jobs. Their owner may have joined since those were made.
func (a *Admitted) openInputs() error {
	c, opened := a.control, map[string]bool{}
	for _, run := range a.firsts() {
		for i, id := range run.Spec.Dependencies {
			input, err := c.inputOf(run, i)
			if err == nil && input.Spec().IsService() { // its folder has passed to its latest definition
				input, err = c.Records.Job(id, "")
			}
			ofOther := func(other *job.Run) bool { return other.Spec.Owner != run.Spec.Owner }
			if err != nil || opened[input.ID] || !c.InTeam(run.Spec.Owner, input.Spec().Team) || !slices.ContainsFunc(input.Runs, ofOther) {
				continue
			}
			opened[input.ID] = true
			if err := c.config.Outputs.OpenToTeam(input.Runs, c.teamAccounts); err != nil {
				return refusal.Unsuitable.Because("job %s cannot read the output folder of %s: %v; set tfmesos.shared in that job, and run it again", run.Spec.ID, id, err)
			}
		}
	}
	return nil
}
