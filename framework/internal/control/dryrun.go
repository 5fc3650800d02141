package control

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/spec/order"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

const (
	// maxFitted is how many of a file's jobs are tried on every agent, since a page asks as its user types.
	maxFitted = 5
	// maxPreviews bounds the answer for a file with very many jobs.
	maxPreviews = 100

	wouldBeRefused = "a submit would be refused here: "
)

// Validate adds to the result what Submit would say of the jobs, and returns its refusal. It runs nothing.
func (c *Control) Validate(who auth.Identity, specs []job.Spec, extend bool, result *client.Validation) error {
	a, err := c.Admit(who, Change{Define: specs, Extend: extend})
	if err != nil {
		return err
	}
	result.Warnings = append(result.Warnings, a.Warnings...)
	for _, spec := range a.Defined {
		valid := client.ValidJob{ID: spec.ID, Roles: view.Roles(&spec)}
		if spec.Sweep != nil {
			valid.Experiments = len(spec.Sweep.Sets)
		}
		result.Jobs = append(result.Jobs, valid)
	}
	return c.engine.View(func(s *scheduler.Scheduler) error {
		if err := cmp.Or(a.check(s), s.CheckSubmit(a.runs)); err != nil {
			return err
		}
		for _, spec := range a.Defined[:min(len(a.Defined), maxFitted)] {
			if why := s.WhyNever(&spec); why != "" {
				result.Warnings = append(result.Warnings, fmt.Sprintf("job %s would not start. %s", spec.ID, why))
			}
		}
		return nil
	})
}

// Preview returns the launch of the first task of each role of the jobs, and runs nothing. It refuses what the sender may not
// submit, and warns of what could be submitted at another time or to another cluster. After has the jobs that would be submitted first.
func (c *Control) Preview(who auth.Identity, specs []job.Spec, after ...string) (launches []msg.Launch, warnings []string, err error) {
	specs, admitted := slices.Clone(specs), make([]*job.Spec, len(specs))
	namespaces := c.newNamespaceCheck(who)
	for i := range specs {
		more, err := c.admitNew(who, &specs[i])
		if err == nil || errors.Is(err, refusal.Unsuitable) {
			err = cmp.Or(namespaces.check(&specs[i]), err)
		}
		if errors.Is(err, refusal.Unsuitable) {
			more = append(more, wouldBeRefused+err.Error())
		} else if err != nil {
			return nil, nil, err
		}
		warnings, admitted[i] = append(warnings, more...), &specs[i]
	}
	if err := c.engine.View(func(s *scheduler.Scheduler) error { return c.checkRoom(s, who, admitted) }); err != nil {
		return nil, nil, err
	}
	if err := c.checkKnown(specs, after); err != nil {
		return nil, nil, err
	}

	if len(specs) > maxPreviews {
		warnings, specs = append(warnings, fmt.Sprintf("only the first %d of %d jobs are shown", maxPreviews, len(specs))), specs[:maxPreviews]
	}
	planned := map[string]*job.Submission{}
	for _, spec := range specs {
		planned[spec.ID] = &job.Submission{Runs: c.newRuns(spec)}
	}
	for _, spec := range specs {
		if live, err := c.Records.Job(spec.ID, ""); err == nil && !live.Ended() {
			warning := fmt.Sprintf("%sjob %s is still %s", wouldBeRefused, spec.ID, live.State())
			if live.CheckService() == nil {
				warning = fmt.Sprintf("service %s is live, so a submit needs --replace", spec.ID)
			}
			warnings = append(warnings, warning)
		}
		inputs, err := c.previewInputs(planned[spec.ID], planned)
		if err != nil {
			return nil, nil, err
		}
		first, err := ask(c, func(s *scheduler.Scheduler) ([]msg.Launch, error) {
			return s.Preview(c.config.Now(), *planned[spec.ID].Runs[0], inputs), nil
		})
		if err != nil {
			return nil, nil, err
		}
		launches = append(launches, first...)
	}
	return launches, warnings, nil
}

// previewInputs returns a submission of each of a job's dependencies: the one that is planned with it, or else the one that the server has.
func (c *Control) previewInputs(sub *job.Submission, planned map[string]*job.Submission) (inputs []*job.Submission, err error) {
	spec, sweeps := sub.Spec(), map[string][][]job.Param{}
	for _, id := range spec.Dependencies {
		input := &job.Submission{Runs: []*job.Run{{OutputDir: filepath.Join(c.config.Outputs.Root(), "OUTPUT-OF", id)}}}
		if planned[id] != nil && spec.Pinned[id] == "" {
			input = planned[id]
		} else if j, err := c.Records.Job(id, spec.Pinned[id]); err == nil {
			input = &j.Submission
		}
		if inputs = append(inputs, input); input.Spec().Sweep != nil && len(spec.Pair) > 0 {
			sweeps[id] = input.Sets()
		}
	}
	if problem, fix := spec.CheckPair(sub.Sets(), sweeps); problem != "" {
		return nil, refusal.Unsuitable.Because("job %s: tfmesos.pair: %s; %s", spec.ID, problem, fix)
	}
	return inputs, nil
}

// checkKnown refuses a dependency that is not on record, among the jobs, or named in after.
func (c *Control) checkKnown(specs []job.Spec, after []string) error {
	coming := map[string]bool{}
	for _, id := range after {
		coming[id] = true
	}
	for _, spec := range specs {
		coming[spec.ID] = true
	}
	for _, spec := range specs {
		for _, id := range spec.Dependencies {
			if _, err := c.Records.Job(id, ""); err != nil && !coming[id] {
				return order.NotSubmitted(spec.ID, id, slices.Sorted(maps.Keys(coming)))
			}
		}
	}
	return nil
}
