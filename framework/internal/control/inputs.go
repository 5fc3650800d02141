package control

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// keepInputs has new runs of one job read what an earlier run read. It warns of each dependency that has run again since.
func (c *Control) keepInputs(runs []*job.Run, from *job.Run) (warnings []string) {
	read := map[string]string{}
	for i, input := range from.After {
		read[from.Spec.Dependencies[i]] = input
	}
	spec := &runs[0].Spec
	var after []string
	for _, id := range spec.Dependencies {
		kept, err := c.Records.Job(id, read[id])
		if err != nil && !c.hasStarted(from) {
			read[id] = "" // it has been pruned, but nothing has read it
		}
		if after = append(after, read[id]); err != nil || kept.State() != job.Succeeded && !spec.AfterAny {
			continue
		}
		if latest, err := c.Records.Job(id, ""); err == nil && latest.ID != kept.ID {
			warnings = append(warnings, fmt.Sprintf("job %s reads run %s of %s as before, though that has run again since; "+
				"to read the latest run, submit the job's file again", spec.ID, kept.ID, id))
		}
	}
	for _, run := range runs {
		run.After = after
	}
	return warnings
}

// withoutFailedInputs returns the run from which a retry takes its inputs. A job that runs after any end then reads the retry of a
// dependency that failed, as other jobs do. A sweep does not, since its other experiments have read the one that failed.
func (c *Control) withoutFailedInputs(run *job.Run) *job.Run {
	if !run.Spec.AfterAny || run.Spec.Sweep != nil {
		return run
	}
	from := *run
	from.After = slices.Clone(run.After)
	for i, input := range run.After {
		if j, err := c.Records.Job(run.Spec.Dependencies[i], input); err == nil && j.Ended() && j.State() != job.Succeeded {
			from.After[i] = ""
		}
	}
	return &from
}

// hasStarted reports whether any command of the run's submission has.
func (c *Control) hasStarted(run *job.Run) bool {
	j, err := c.Records.Job(run.Spec.ID, run.Submission)
	return err != nil || slices.ContainsFunc(j.Runs, func(run *job.Run) bool { return !run.StartedAt.IsZero() })
}

// inputOf returns the submission that the scheduler will give a new run for one of its dependencies.
func (c *Control) inputOf(run *job.Run, i int) (*view.Job, error) {
	id := run.Spec.Dependencies[i]
	if i < len(run.After) {
		if kept, err := c.Records.Job(id, run.After[i]); err != nil || run.Spec.AfterAny || !kept.Ended() || kept.State() == job.Succeeded {
			return kept, err
		}
	}
	return c.Records.Job(id, "")
}
