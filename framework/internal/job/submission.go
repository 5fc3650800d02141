package job

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// Submission is what one job file asked for under one id: a run, or a run for
// each experiment of a sweep. A retried experiment's run takes the place of the old one.
type Submission struct {
	// ID is that of its first run.
	ID   string
	Runs []*Run // by Experiment
}

// Spec returns that of its first run. Experiments that were retried or added later may have other code and resources.
func (s *Submission) Spec() *Spec { return &s.Runs[0].Spec }

// OutputDir returns the run's output folder, or the one that holds those of the experiments.
func (s *Submission) OutputDir() string { return s.Runs[0].SubmissionDir() }

// State is Succeeded only if that of every run is.
func (s *Submission) State() State {
	counts := StateCounts{}
	for _, run := range s.Runs {
		counts[run.State()]++
	}
	return counts.State()
}

// NotFound is the refusal for an id that no job has.
func NotFound(jobID string) error {
	return refusal.NotFound.Because("there is no job %q; see tfmesos ls", jobID)
}

// Ended reports whether every run has.
func (s *Submission) Ended() bool {
	return !slices.ContainsFunc(s.Runs, func(run *Run) bool { return run.Result == nil })
}

// CheckService refuses anything but a service that can be changed.
func (s *Submission) CheckService() error {
	switch run := s.Runs[0]; {
	case !run.Spec.IsService():
		return refusal.Conflict.Because(`job %s is no service; a service has "restart": "always" under "tfmesos", and no retries, roles or sweep`, run.Spec.ID)
	case run.Result != nil || run.Terminating():
		return refusal.Conflict.Because("service %s has been stopped; submit it again", run.Spec.ID)
	}
	return nil
}

// AppVersion changes whenever the job does as an app of Marathon's API. It is "" for nil, and for what is no app or has been deleted.
func (s *Submission) AppVersion() string {
	if s == nil || !s.Spec().IsApp() || !slices.ContainsFunc(s.Runs, func(run *Run) bool { return run.Result == nil && !run.KillRequested }) {
		return ""
	}
	if service := s.Runs[0].Service; service != nil && len(service.Versions) > 0 {
		return fmt.Sprint(s.ID, " ", service.Versions[len(service.Versions)-1].At.UnixMilli())
	}
	return s.ID
}

// Newest returns the run that was admitted last, and so has the latest code. One that is yet to be stored comes after all others.
func (s *Submission) Newest() *Run {
	return slices.MaxFunc(s.Runs, func(a, b *Run) int { return cmp.Compare(a.Seq-1, b.Seq-1) }) // 0 wraps around
}

// Sets returns the parameters of each run.
func (s *Submission) Sets() [][]Param {
	sets := make([][]Param, len(s.Runs))
	for i, run := range s.Runs {
		sets[i] = run.Params
	}
	return sets
}

// Select returns a sweep as if it had only the experiments with those numbers.
func (s *Submission) Select(experiments []int) *Submission {
	part := &Submission{ID: s.ID, Runs: make([]*Run, len(experiments))}
	for i, number := range experiments {
		part.Runs[i] = s.Runs[number]
	}
	return part
}

// With returns a sweep as it will be once these experiments have been retried or added.
func (s *Submission) With(runs []*Run) *Submission {
	next := &Submission{ID: s.ID, Runs: slices.Clone(s.Runs)}
	for _, run := range runs {
		if run.Experiment < len(next.Runs) {
			next.Runs[run.Experiment] = run
		} else {
			next.Runs = append(next.Runs, run)
		}
	}
	return next
}

// Failed reports whether it has ended without success.
func (s *Submission) Failed() bool { return s.Ended() && s.State() != Succeeded }

// Started reports whether any of its commands has.
func (s *Submission) Started() bool {
	return slices.ContainsFunc(s.Runs, func(run *Run) bool { return !run.StartedAt.IsZero() })
}
