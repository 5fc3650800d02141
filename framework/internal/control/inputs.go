package control

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// admitPinned gives each dependency that names a run that run's whole id.
func (c *Control) admitPinned(who auth.Identity, spec *job.Spec) error {
	spec.Pinned = maps.Clone(spec.Pinned) // it may be a stored job's
	for _, id := range slices.Sorted(maps.Keys(spec.Pinned)) {
		input, err := c.Records.Job(id, spec.Pinned[id])
		switch named := fmt.Sprintf("job %s depends on %s@%s", spec.ID, id, spec.Pinned[id]); {
		case err != nil:
			return refusal.UnknownDependency.Because("%s: %v", named, err)
		case input.Runs[0].Submission != input.ID:
			return refusal.Unsuitable.Because("%s, which is one experiment; name its sweep's run, %s, and choose among its experiments with tfmesos.pair",
				named, input.Runs[0].Submission)
		case input.Spec().IsService():
			return refusal.Unsuitable.Because("%s, and the runs of a service share one output folder; leave out the @ and the run", named)
		}
		if err := who.CheckJob(auth.Results, input.Ownership()); err != nil {
			return cannotRead(spec, err)
		}
		spec.Pinned[id] = input.ID
	}
	return nil
}

func cannotRead(spec *job.Spec, refused error) error {
	return fmt.Errorf("job %s would get the output of one that it depends on: %w", spec.ID, refused)
}

// checkKeptInputs refuses a run that keeps an input whose results are closed to its sender, who may have taken the job over.
func (c *Control) checkKeptInputs(who auth.Identity, run *job.Run) error {
	for _, in := range run.After {
		if input := c.Records.Run(in.Run); input != nil {
			if err := who.CheckJob(auth.Results, auth.Of(&input.Spec)); err != nil {
				return cannotRead(&run.Spec, err)
			}
		}
	}
	return nil
}

// keepInputs has new runs of one job read what an earlier run read. It warns of each dependency that has run again since.
func (c *Control) keepInputs(runs []*job.Run, from *job.Run) (warnings []string) {
	read := map[string]job.Input{}
	for i, input := range from.After {
		read[from.Spec.Dependencies[i]] = input
	}
	spec := &runs[0].Spec
	after := make([]job.Input, len(spec.Dependencies))
	for i, id := range spec.Dependencies {
		if spec.Pinned[id] != from.Spec.Pinned[id] {
			continue
		}
		kept, err := c.Records.Job(id, read[id].Run)
		if err == nil || c.hasStarted(from) { // or else it has been pruned, but nothing has read it
			after[i] = read[id]
		}
		if err != nil || kept.State() != job.Succeeded && !spec.AfterAny || spec.Pinned[id] != "" {
			continue
		}
		if latest, err := c.Records.Job(id, ""); err == nil && latest.ID != kept.ID {
			warnings = append(warnings, fmt.Sprintf("job %s reads run %s of %s as before, though that has run again since; "+
				"to read the latest run, submit the job's file again", spec.ID, kept.ID, id))
		} else if had := after[i].Experiments; had > 0 && had < len(kept.Runs) && len(spec.Pair) == 0 {
			warnings = append(warnings, fmt.Sprintf("job %s reads the first %d experiments of %s as before, though that has %d now; "+
				"to read them all, submit the job's file again", spec.ID, had, id, len(kept.Runs)))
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
		if j, err := c.Records.Job(run.Spec.Dependencies[i], input.Run); err == nil && j.Failed() {
			from.After[i] = job.Input{}
		}
	}
	return &from
}

// hasStarted reports whether any command of the run's submission has.
func (c *Control) hasStarted(run *job.Run) bool {
	j, err := c.Records.Job(run.Spec.ID, run.Submission)
	return err != nil || j.Started()
}

// inputOf returns the submission that the scheduler will give a new run for one of its dependencies.
func (c *Control) inputOf(run *job.Run, i int) (*view.Job, error) {
	id := run.Spec.Dependencies[i]
	if pinned := run.Spec.Pinned[id]; pinned != "" {
		return c.Records.Job(id, pinned)
	}
	if i < len(run.After) {
		if kept, err := c.Records.Job(id, run.After[i].Run); err != nil || run.Spec.AfterAny || !kept.Failed() || run.SpecOf != "" && c.hasStarted(run) {
			return kept, err
		}
	}
	return c.Records.Job(id, "")
}
