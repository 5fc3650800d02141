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
	"github.com/tfmesos/tfmesos/framework/internal/results"
	"github.com/tfmesos/tfmesos/framework/internal/spec/jobfile"
	"github.com/tfmesos/tfmesos/framework/internal/spec/order"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// With namespaces, /NAME/… belongs to the user NAME, and any other id that a user gives stands for one under their own name.
// Jobs from before namespaces were turned on keep their ids, and are found by them.

// namespaceOf returns the first part of an id that has several, or else "".
func namespaceOf(id string) string {
	if first, _, several := strings.Cut(strings.TrimPrefix(id, "/"), "/"); several {
		return first
	}
	return ""
}

// userOf returns the user under whose name an id is, or "". One whose tokens were revoked counts while any run of theirs is on record.
func (c *Control) userOf(id string) string {
	if user := c.Records.OwnerNamed(namespaceOf(id)); user != "" || namespaceOf(id) == "" {
		return user
	}
	return c.config.Keyring.NamespaceOwner(namespaceOf(id))
}

func (c *Control) hasNamespace(who auth.Identity) bool { return c.Rules().Namespaces && who.User != "" }

func (c *Control) inOwnNamespace(who auth.Identity, id string) bool {
	return c.hasNamespace(who) && namespaceOf(id) == auth.Namespace(who.User)
}

// Namespace returns the group under which a user's jobs are put, or "".
func (c *Control) Namespace(who auth.Identity) string {
	if !c.hasNamespace(who) {
		return ""
	}
	return "/" + auth.Namespace(who.User)
}

// qualify puts an id under the sender's name, unless it is under a user's already.
func (c *Control) qualify(who auth.Identity, id string) string {
	if !c.hasNamespace(who) || c.inOwnNamespace(who, id) || c.userOf(id) != "" {
		return id
	}
	return path.Join(c.Namespace(who), id)
}

// Resolve returns the job or group that a user means by an id: their own, or if they have none, the one with just that id.
// It takes any run that is named with the id. A slash at the end stays, and makes a user's name alone mean all that is under it.
func (c *Control) Resolve(who auth.Identity, id, runID string) string {
	bare, slash := "/"+strings.Trim(id, "/"), ""
	if bare != "/" && strings.HasSuffix(id, "/") {
		slash = "/"
	}
	own := c.qualify(who, bare)
	isNamespace := own != bare && namespaceOf(bare) == "" && c.userOf(bare+"/") != "" && (slash != "" || !c.exists(own, runID) && !c.isJob(bare, runID))
	if bare == "/" || isNamespace || own == bare || !c.exists(own, runID) && c.exists(bare, runID) {
		return bare + slash
	}
	return own + slash
}

// ResolveJob is Resolve for a job that is on record. It costs the same however many there are.
func (c *Control) ResolveJob(who auth.Identity, id, runID string) string {
	bare := "/" + strings.Trim(id, "/")
	own := c.qualify(who, bare)
	if own != bare && !c.isJob(own, runID) && c.isJob(bare, runID) {
		return bare
	}
	return own
}

// namesake returns a job that has the id under another user's name, or "".
func (c *Control) namesake(id string) string {
	if c.userOf(id) != "" {
		id = strings.TrimPrefix(id, "/"+namespaceOf(id))
	}
	for _, namespace := range c.Records.Namespaces() {
		if other := "/" + namespace + id; c.Rules().Namespaces && c.isJob(other, "") {
			return other
		}
	}
	return ""
}

func (c *Control) isJob(id, runID string) bool {
	_, err := c.Records.Job(id, runID)
	return err == nil
}

// exists reports whether an id is that of a job, a group, or results that have outlasted their job.
func (c *Control) exists(id, runID string) bool {
	if _, created := c.Records.Groups()[id]; c.isJob(id, runID) || runID == "" && (created || c.Records.IsGroup(id)) {
		return true
	}
	return len(c.config.Results.Select(func(e *results.Entry) bool { return e.Job == id && strings.HasPrefix(e.Run, runID) })) > 0
}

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
