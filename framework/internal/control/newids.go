package control

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/spec/jobfile"
	"github.com/tfmesos/tfmesos/framework/internal/spec/order"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// This file says which ids submitted jobs get on a server with namespaces, and which they may have.

// PlaceID returns the id that a submitted job gets.
func (c *Control) PlaceID(who auth.Identity, id string, mode Mode) string {
	own := c.qualify(who, id)
	if own == id || c.isJob(own, "") {
		return own
	}
	switch j, err := c.Records.Job(id, ""); {
	case err != nil:
	case isUsersOrTeams(who, j) && (!j.Ended() || mode.Extend): // a second one would run beside it, or repeat its experiments
		return id
	case who.Role == auth.Admin && mode.Replace && j.CheckService() == nil:
		return id
	}
	return own
}

// PlaceGroupID is PlaceID for one of Marathon's groups.
func (c *Control) PlaceGroupID(who auth.Identity, id string) string {
	own := path.Clean(c.qualify(who, strings.TrimSuffix(id, "/")+"/"))
	if own != id && id != "/" && !c.Records.IsGroup(own) &&
		slices.ContainsFunc(c.Records.Members(id), func(j *view.Job) bool { return !j.Ended() && isUsersOrTeams(who, j) }) {
		return id
	}
	return own
}

func isUsersOrTeams(who auth.Identity, j *view.Job) bool {
	return j.Ownership().Owner == who.User || who.InTeam(j.Spec().Team)
}

// Place gives the jobs of one request their ids, and their dependencies the ids that they stand for. After has jobs that would be submitted first.
func (c *Control) Place(who auth.Identity, specs []job.Spec, mode Mode, after ...string) error {
	if !c.hasNamespace(who) {
		return nil
	}
	placed, written := map[string]string{}, map[string]string{}
	for _, id := range after {
		placed[id] = c.PlaceID(who, id, mode)
	}
	for i := range specs {
		id := specs[i].ID
		own := c.PlaceID(who, id, mode)
		if other, taken := written[own]; taken {
			return refusal.Unsuitable.Because("%s and %s are both the job %s on this server; give each its own id", other, id, own)
		} else if len(own) > jobfile.MaxIDLength {
			return refusal.Unsuitable.Because("job %s: under your name its id is %d bytes long; shorten it to %d", id, len(own), jobfile.MaxIDLength)
		}
		specs[i].ID, placed[id], written[own] = own, own, id
	}
	return c.resolveDependencies(who, specs, placed)
}

// ResolveDependencies is Place for jobs that have their ids already.
func (c *Control) ResolveDependencies(who auth.Identity, specs []job.Spec) error {
	if !c.hasNamespace(who) {
		return nil
	}
	return c.resolveDependencies(who, specs, map[string]string{})
}

// resolveDependencies takes in placed, by the id that was written, the id that each of the jobs has got.
func (c *Control) resolveDependencies(who auth.Identity, specs []job.Spec, placed map[string]string) error {
	for i := range specs {
		placed[specs[i].ID] = specs[i].ID
	}
	for i := range specs {
		if err := c.placeDependencies(who, &specs[i], placed); err != nil {
			return err
		}
	}
	if _, message := order.Cycle(specs); message != "" {
		return refusal.Unsuitable.Because("%s; %s", message, order.CycleFix)
	}
	return nil
}

// placeDependencies adds to placed each id that it resolves.
func (c *Control) placeDependencies(who auth.Identity, spec *job.Spec, placed map[string]string) error {
	runs := map[string]string{} // by job id
	for _, written := range spec.Dependencies {
		id, run := placed[written], spec.Pinned[written]
		if run != "" {
			id = c.ResolveJob(who, written, run)
		} else if id == "" {
			if id = c.qualify(who, written); placed[id] != id {
				id = c.ResolveJob(who, written, "")
			}
			placed[written] = id
		}
		if other, named := runs[id]; named && other != run {
			return refusal.Unsuitable.Because("job %s depends on two runs of %s; keep one of the two", spec.ID, id)
		}
		runs[id] = run
	}
	// Their order is that of a task's input folders, and must not depend on the name of the job's user.
	own := "/" + namespaceOf(spec.ID) + "/"
	spec.Dependencies = slices.SortedFunc(maps.Keys(runs), func(a, b string) int {
		return cmp.Or(strings.Compare(strings.TrimPrefix(strings.TrimPrefix(a, own), "/"), strings.TrimPrefix(strings.TrimPrefix(b, own), "/")), strings.Compare(a, b))
	})
	if maps.DeleteFunc(runs, func(_, run string) bool { return run == "" }); len(runs) > 0 {
		spec.Pinned = runs
	}
	return nil
}

// namespaceCheck is for the jobs of one request.
type namespaceCheck struct {
	control *Control
	who     auth.Identity
	// teamsIn has, by group, the teams of the jobs there that the sender may change.
	teamsIn map[string][]string
}

func (c *Control) newNamespaceCheck(who auth.Identity) namespaceCheck {
	return namespaceCheck{c, who, map[string][]string{}}
}

// check refuses a job outside its sender's namespace, unless it takes the id of one that is theirs or their team's,
// or joins such a job in its group. Under another user's name it must stay with that job's team, or the user could be locked out.
func (n namespaceCheck) check(spec *job.Spec) error {
	c, who := n.control, n.who
	if !c.hasNamespace(who) || who.Role == auth.Admin || c.inOwnNamespace(who, spec.ID) {
		return nil
	}
	var teams []string
	user := c.userOf(spec.ID)
	if j, err := c.Records.Job(spec.ID, ""); err == nil {
		if err := who.CheckJob(auth.Change, j.Ownership()); err != nil {
			return err
		}
		teams = []string{j.Spec().Team}
	} else if group := path.Dir(spec.ID); group != "/" && (user == "" || namespaceOf(group) != "") {
		teams = n.teams(group)
	}
	switch {
	case len(teams) == 0:
		return outsideNamespace(who, spec.ID)
	case user != "" && !slices.Contains(teams, spec.Team):
		return refusal.Forbidden.Because("job %s is under the name of %s, so its tfmesos.team must be %q", spec.ID, user, teams[0])
	}
	return nil
}

func (n namespaceCheck) teams(group string) []string {
	if n.teamsIn[group] == nil {
		for _, j := range n.control.Records.Members(group) {
			if isUsersOrTeams(n.who, j) && !slices.Contains(n.teamsIn[group], j.Spec().Team) {
				n.teamsIn[group] = append(n.teamsIn[group], j.Spec().Team)
			}
		}
	}
	return n.teamsIn[group]
}

// checkGroupNamespace refuses a new group outside its sender's namespace, unless it has or gets a job that may be there.
func (c *Control) checkGroupNamespace(who auth.Identity, id string, coming []job.Spec) error {
	if _, known := c.Records.Groups()[id]; known || !c.hasNamespace(who) || who.Role == auth.Admin || c.inOwnNamespace(who, id+"/") ||
		slices.ContainsFunc(coming, func(spec job.Spec) bool { return strings.HasPrefix(spec.ID, id+"/") }) ||
		slices.ContainsFunc(c.Records.Members(id), func(j *view.Job) bool { return isUsersOrTeams(who, j) }) {
		return nil
	}
	return outsideNamespace(who, id)
}

func outsideNamespace(who auth.Identity, id string) error {
	return refusal.Forbidden.Because("%s is under another user's name; for one of your own, write /%s%[1]s, or choose another id", id, auth.Namespace(who.User))
}
