package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// Records turns the scheduler's state into keys and values, and back. It knows
// no file, so the simulation keeps the same records in memory.
type Records struct {
	Meta, Runs, Tasks Bucket
	// Save passes over what belongs in one of these that is nil.
	Audit, Webhooks RangeBucket
}

// recordsIn returns the Records of a file of the current format.
func recordsIn(open func(name []byte) RangeBucket) Records {
	return Records{Meta: open(metaBucket), Runs: open(runBucket), Tasks: open(taskBucket), Audit: open(auditBucket), Webhooks: open(webhookBucket)}
}

// Load reads the records that a scheduler starts from.
func (r Records) Load() (msg.Snapshot, error) {
	var snapshot msg.Snapshot
	snapshot.FrameworkID = string(r.Meta.Get(frameworkKey))
	if err := errors.Join(get(r.Meta, fleetKey, &snapshot.Fleet), get(r.Meta, historyKey, &snapshot.History), get(r.Meta, pastUseKey, &snapshot.PastUse)); err != nil {
		return snapshot, damaged("its record of the cluster is unreadable: %v", err)
	}

	firsts := map[string]*job.Run{}
	err := r.Runs.ForEach(func(key, value []byte) error {
		run := &job.Run{}
		if err := json.Unmarshal(value, run); err != nil {
			return damaged("run %x is unreadable: %v", key, err)
		}
		switch first := firsts[cmp.Or(run.SpecOf, run.Submission)]; {
		case run.Spec.ID != "":
			firsts[run.ID] = run
		case first == nil:
			return damaged("the spec of run %x is missing", key)
		case run.After == nil || slices.Equal(run.After, first.After):
			run.Spec, run.After = run.SpecFrom(first), first.After
		default: // format 2 may have an experiment with inputs of its own, which it must then always store
			run.Spec, run.SpecOf = first.Spec, run.ID
		}
		run.Tasks = run.NewTasks()
		for _, task := range run.Tasks {
			if err := r.loadTask(run, task); err != nil {
				return damaged("task %s of job %s is unreadable: %v", task.Name(), run.Spec.ID, err)
			}
		}
		snapshot.Runs = append(snapshot.Runs, run)
		return nil
	})
	return snapshot, err
}

// Save writes the changes.
func (r Records) Save(changes msg.Changes) error {
	var errs []error
	if id := changes.FrameworkID; id != nil {
		errs = append(errs, r.Meta.Put(frameworkKey, []byte(*id)))
	}
	if changes.Fleet != nil {
		errs = append(errs, put(r.Meta, fleetKey, changes.Fleet))
	}
	for _, run := range changes.Runs {
		record := *run
		if cmp.Or(run.SpecOf, run.Submission, run.ID) != run.ID {
			record.Spec, record.After = job.Spec{}, nil
		}
		errs = append(errs, put(r.Runs, runKey(run), record))
	}
	for _, t := range changes.Tasks {
		errs = append(errs, r.saveTask(t.Run, t.Task))
	}
	if changes.History != nil {
		errs = append(errs, put(r.Meta, historyKey, changes.History))
	}
	if changes.PastUse != nil {
		errs = append(errs, put(r.Meta, pastUseKey, changes.PastUse))
	}
	errs = append(errs, r.appendAudit(changes.Audit), r.saveWebhooks(changes.Webhooks, changes.RemovedWebhooks))
	for _, run := range changes.Pruned {
		errs = append(errs, r.Runs.Delete(runKey(run)))
		for _, task := range run.Tasks {
			errs = append(errs, r.deleteTask(run, task))
		}
	}
	return errors.Join(errs...)
}

func runKey(run *job.Run) []byte { return seqKey(run.Seq) }
