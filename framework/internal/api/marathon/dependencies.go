package marathon

import (
	"path"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// maxFromGroups bounds the dependencies that one request gains by naming groups.
const maxFromGroups = 100_000

// expandGroups replaces each dependency on a live group by the group's apps. The parser knows only the groups in the request.
func (s *Server) expandGroups(specs []job.Spec) error {
	if !slices.ContainsFunc(specs, func(spec job.Spec) bool { return len(spec.Dependencies) > 0 }) {
		return nil
	}
	members, apps := map[string][]string{}, []string{}
	for _, j := range s.Control.Records.Jobs() {
		if run := j.Runs[0]; j.CheckService() == nil {
			apps = append(apps, run.Spec.ID)
			for group := path.Dir(run.Spec.ID); group != "/"; group = path.Dir(group) {
				members[group] = append(members[group], run.Spec.ID)
			}
		}
	}
	for _, spec := range specs {
		apps = append(apps, spec.ID)
	}
	for _, id := range apps { // an id that is both means the app
		delete(members, id)
	}
	total := 0
	for i := range specs {
		var ids []string
		for _, id := range specs[i].Dependencies {
			if specs[i].Pinned[id] != "" {
				ids = append(ids, id)
				continue
			}
			if total += len(members[id]); total > maxFromGroups {
				return invalid(invalidObject, "/dependencies", "the groups stand for more than %d dependencies in all; name fewer apps", maxFromGroups)
			}
			if ids = append(ids, members[id]...); members[id] == nil {
				ids = append(ids, id)
			}
		}
		slices.Sort(ids)
		specs[i].Dependencies = slices.Compact(ids)
	}
	return nil
}

// checkDependencies refuses new tasks that would wait for what will never be up. A new app would
// fail and be gone as soon as it was created, and the deployment of an update would never end.
func (s *Server) checkDependencies(c *change) error {
	stays := map[string]bool{}
	for _, id := range c.Remove {
		stays[id] = false
	}
	for _, spec := range c.admitted.Defined {
		stays[spec.ID] = true
	}
	for _, spec := range c.admitted.Defined {
		if before := c.before[spec.ID]; len(spec.Dependencies) == 0 || spec.AfterAny || before != nil && !c.Restart && before.spec.SameTasks(&spec) {
			continue
		}
		for _, id := range spec.Dependencies {
			if _, known := stays[id]; !known {
				sub, err := s.Control.Records.Job(id, "") // the scheduler refuses one that it does not know
				stays[id] = err != nil || !sub.Runs[0].KillRequested && sub.State() != job.Killed && sub.State() != job.Failed
			}
			if !stays[id] && spec.Pinned[id] == "" {
				return invalid(invalidObject, "/dependencies", "%s depends on %s, which is deleted or has failed; "+
					"create that again first, or take it out of the dependencies", spec.ID, id)
			}
		}
	}
	return nil
}
