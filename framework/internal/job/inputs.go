package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Input is what a run reads of one dependency. The zero value stands for one that has yet to be chosen.
type Input struct {
	// Run is the id of a Submission.
	Run string
	// Experiments is how many a sweep had. Any that are added later are no part of the input. One that failed gives way to its retry.
	Experiments int
}

// MarshalText gives RUN, or RUN:EXPERIMENTS.
func (in Input) MarshalText() ([]byte, error) {
	if in.Experiments == 0 {
		return []byte(in.Run), nil
	}
	return fmt.Appendf(nil, "%s:%d", in.Run, in.Experiments), nil
}

// UnmarshalText undoes MarshalText.
func (in *Input) UnmarshalText(text []byte) (err error) {
	run, count, isSweep := strings.Cut(string(text), ":")
	if *in = (Input{Run: run}); isSweep {
		in.Experiments, err = strconv.Atoi(count)
	}
	return err
}

// Of returns those of a sweep's experiments, given by their numbers in order, that are part of the input.
func (in Input) Of(experiments []int) []int {
	end, _ := slices.BinarySearch(experiments, in.Experiments)
	return experiments[:end]
}

// Reads reports whether a submission is one of the run's inputs.
func (r *Run) Reads(submission string) bool {
	return slices.ContainsFunc(r.After, func(in Input) bool { return in.Run == submission })
}

// AsInput returns all that the submission has now.
func (s *Submission) AsInput() Input {
	if s.Spec().Sweep == nil {
		return Input{Run: s.ID}
	}
	return Input{Run: s.ID, Experiments: len(s.Runs)}
}

// WrittenDependencies returns them as a job file has them, each with the run that it names.
func (s *Spec) WrittenDependencies() []string {
	written := make([]string, len(s.Dependencies))
	for i, id := range s.Dependencies {
		written[i] = strings.TrimSuffix(id+"@"+s.Pinned[id], "@")
	}
	return written
}

// Outdated reports whether any run of the submission reads, or has read, something other than
// what the latest submission of its dependency with that number has. A run that is yet to be stored counts as the newest.
func (s *Submission) Outdated(dependency int, latest *Submission) bool {
	if spec := s.Spec(); spec.Pinned[spec.Dependencies[dependency]] != "" || latest.Spec().IsService() {
		return false
	}
	pairing, newest := NewPairing(s.Newest().Spec.Pair, latest.Sets()), map[string]*Run{}
	return slices.ContainsFunc(s.Runs, func(run *Run) bool {
		switch in := run.After[dependency]; {
		case run.Retriable() && run.StartedAt.IsZero():
			return false // it has read nothing
		case in.Run != latest.ID:
			return true
		case in.Experiments == 0:
			return false
		}
		key := pairing.Key(&run.Spec, run.Params)
		experiments := pairing.Experiments(key)
		if newest[key] == nil && len(experiments) > 0 {
			newest[key] = latest.Select(experiments).Newest()
		}
		return len(run.After[dependency].Of(experiments)) < len(experiments) || newest[key] != nil && newest[key].NewerThanReadBy(run)
	})
}

// NewerThanReadBy reports whether an experiment was submitted after a run that reads its folder had started.
func (r *Run) NewerThanReadBy(reader *Run) bool {
	return !reader.StartedAt.IsZero() && (r.Seq == 0 || r.SubmittedAt.After(reader.StartedAt))
}
