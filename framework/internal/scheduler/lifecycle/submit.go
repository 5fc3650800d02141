package lifecycle

import (
	"cmp"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// Submit queues new runs: all of them, or none. With a deployment's id, they may replace live services.
func (l *Lifecycle) Submit(records []*job.Run, deploymentID string) error {
	after, err := l.Check(records, deploymentID != "")
	if err != nil {
		return err
	}
	runs := make([]*state.Run, len(records))
	for i, record := range records {
		r := l.state.Submit(l.driver.Now, record, after[i])
		if runs[i] = r; len(r.Waiting) > 0 {
			l.queues.Join(r)
		}
		if r.Service != nil && deploymentID != "" {
			r.Edit().Service.Deployment.ID = deploymentID
		}
	}
	for _, r := range runs {
		l.followDependencies(r)
	}
	return nil
}

// Check refuses what Submit would, and otherwise returns the submissions that each run would wait for.
func (l *Lifecycle) Check(records []*job.Run, mayReplace bool) (after [][]string, err error) {
	incoming, ids := map[string]string{}, map[string]bool{}
	for _, record := range records {
		incoming[record.Spec.ID], ids[record.ID] = cmp.Or(record.Submission, record.ID), true
	}
	after = make([][]string, len(records))
	for i, record := range records {
		if err := l.checkID(record, mayReplace); err != nil {
			return nil, err
		}
		if first := incoming[record.Spec.ID]; l.state.Submission(first) == nil && !ids[first] {
			return nil, refusal.NotFound.Because("job %s has just been pruned; submit it again", record.Spec.ID)
		}
		for _, id := range record.Spec.Dependencies {
			switch latest := l.state.Latest(id); {
			case incoming[id] != "":
				after[i] = append(after[i], incoming[id])
			case latest == nil:
				return nil, refusal.UnknownDependency.Because("job %s depends on %s, which has not been submitted; submit that first, or both together",
					record.Spec.ID, id)
			case l.state.DependsOn(latest, record.Submission):
				return nil, refusal.Conflict.Because("job %s depends on %s, which is waiting for it; wait for one of them, or kill it", record.Spec.ID, id)
			default:
				after[i] = append(after[i], latest.ID)
			}
		}
	}
	return after, nil
}

// checkID refuses a run whose job id is taken.
func (l *Lifecycle) checkID(record *job.Run, mayReplace bool) error {
	id := record.Spec.ID
	switch old, retry := l.state.Latest(id), l.state.Submission(record.Submission) != nil; {
	case retry && (old.ID != record.Submission || !old.Runs[record.Experiment].Retriable()):
		return refusal.Conflict.Because("job %s has just been submitted or retried; see tfmesos status", id)
	case l.state.Service(id) != nil && mayReplace:
	case l.state.Service(id) != nil:
		return refusal.Conflict.Because("job %s is still %s; to update this service use submit --replace, or else kill it or give this one another id", id, old.State())
	case !retry && old != nil && old.Live > 0:
		return refusal.Conflict.Because("job %s is still %s; wait for it, kill it, or give this one another id", id, old.State())
	}
	return nil
}
