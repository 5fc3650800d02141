package control

import (
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// Find returns the job with an id, or else the jobs of the group with that id. An id that ends in a slash is always a group's.
func (c *Control) Find(id string) (jobs []*view.Job, isGroup bool, err error) {
	bare := "/" + strings.Trim(id, "/")
	j, notFound := c.Records.Job(bare, "")
	if notFound == nil && !strings.HasSuffix(id, "/") {
		return []*view.Job{j}, false, nil
	}
	if jobs, err = c.members(bare); err != nil && !strings.HasSuffix(id, "/") {
		err = notFound
	}
	return jobs, true, err
}

// WhyNoJob returns a better refusal than that no job has an id, if the id is a group's, names a run, or is in use under another name. Otherwise it returns nil.
func (c *Control) WhyNoJob(id string) error {
	if jobID, run, named := strings.Cut(id, "@"); named {
		return refusal.NotFound.Because("there is no job %q; for a run of %s, give --run %s", id, jobID, run)
	}
	if jobs, isGroup, err := c.Find(id); err == nil && isGroup {
		return refusal.NotFound.Because("%s is a group, and this is for one job; name one, such as %s", id, jobs[0].Spec().ID)
	}
	if other := c.namesake(id); other != "" {
		return refusal.NotFound.Because("there is no job %q; did you mean %s?", id, other)
	}
	return nil
}

// members returns a group's jobs, each after those that it depends on, and otherwise by id.
// The root is no group, so that a slip cannot kill every job.
func (c *Control) members(groupID string) ([]*view.Job, error) {
	jobs := c.Records.Members(groupID)
	if len(jobs) == 0 {
		return nil, refusal.NotFound.Because("there is no group %q, since no job's id starts with %q; see tfmesos ls", groupID, groupID+"/")
	}
	slices.SortFunc(jobs, func(a, b *view.Job) int { return strings.Compare(a.Spec().ID, b.Spec().ID) })
	return view.InOrder(jobs), nil
}

// Group shows a group and its jobs.
func (c *Control) Group(who auth.Identity, groupID string) (client.Group, error) {
	jobs, err := c.members(groupID)
	if err != nil {
		return client.Group{}, err
	}
	list, err := c.show(who, jobs...)
	c.markStale(list, jobs)
	return client.Group{ID: groupID, State: view.GroupState(list.Jobs), Jobs: list.Jobs}, err
}

// KillGroup asks for a group's live jobs to be stopped: all of them, or none.
func (c *Control) KillGroup(who auth.Identity, groupID string) (client.Group, error) {
	jobs, err := c.members(groupID)
	if err != nil {
		return client.Group{}, err
	}
	var targets []Target
	for _, j := range slices.DeleteFunc(slices.Clone(jobs), (*view.Job).Ended) {
		targets = append(targets, Target{JobID: j.Spec().ID})
	}
	if _, err := c.KillAll(who, targets); err != nil {
		return client.Group{}, err
	}
	list := c.showChanged(who, jobs...) // which brings the live ones up to date
	return client.Group{ID: groupID, State: view.GroupState(list.Jobs), Jobs: list.Jobs}, nil
}

// markStale takes jobs, and the list that shows them.
func (c *Control) markStale(list client.JobList, jobs []*view.Job) {
	staleness := c.Records.Staleness()
	for i, j := range jobs {
		list.Jobs[i].Stale = staleness.Of(j)
	}
}
