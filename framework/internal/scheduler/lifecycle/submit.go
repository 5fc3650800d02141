package lifecycle

import (
	"cmp"
	"slices"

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
	for i, record := range records {
		if err := l.checkReplacement(record, after[i]); err != nil {
			return err
		}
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

// Check refuses runs whose ids or dependencies Submit would, and otherwise returns each run's inputs. A sweep's experiments share one list.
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
		if i > 0 && records[i-1].Spec.ID == record.Spec.ID {
			after[i] = after[i-1]
		} else if after[i], err = l.bind(record, incoming); err != nil {
			return nil, err
		}
	}
	return after, nil
}

// bind chooses a submission of each of a new run's dependencies: the one that comes with it, or else the one
// that the record has kept from an earlier run, unless it cannot start after that, or else the latest.
func (l *Lifecycle) bind(record *job.Run, incoming map[string]string) (after []string, err error) {
	waitsForIt := l.state.WaitingFor(record.Submission)
	for i, id := range record.Spec.Dependencies {
		if incoming[id] != "" {
			after = append(after, incoming[id])
			continue
		}
		input := l.state.Latest(id)
		if i < len(record.After) && record.After[i] != "" {
			if kept := l.state.Dependency(record.After[i]); kept == nil {
				return nil, refusal.Conflict.Because("job %s read run %s of %s, which has been pruned; submit it again, to read the latest run",
					record.Spec.ID, record.After[i], id)
			} else if !kept.Failed() || record.Spec.AfterAny {
				input = kept
			}
		}
		if input == nil {
			return nil, refusal.NotSubmitted(record.Spec.ID, id)
		}
		if waitsForIt[input.ID] {
			return nil, refusal.Conflict.Because("job %s depends on %s, which is waiting for it; wait for one of them, or kill it", record.Spec.ID, id)
		}
		after = append(after, input.ID)
	}
	return after, nil
}

// checkReplacement refuses a service's new definition that could never start.
func (l *Lifecycle) checkReplacement(record *job.Run, after []string) error {
	if v := l.state.Service(record.Spec.ID); v == nil || v.Current.Terminating() || record.Spec.AfterAny {
		return nil
	}
	failed := slices.IndexFunc(after, func(id string) bool { return l.state.Submission(id) != nil && l.state.Submission(id).Failed() })
	if failed < 0 {
		return nil
	}
	return refusal.Conflict.Because("service %s stays as it is, since its dependency %s ended %s; replace it once that has succeeded",
		record.Spec.ID, record.Spec.Dependencies[failed], l.state.Submission(after[failed]).State())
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
