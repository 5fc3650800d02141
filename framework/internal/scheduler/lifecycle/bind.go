package lifecycle

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
)

// binder chooses the inputs of one request's runs.
type binder struct {
	state *state.State
	// incoming has, by job id, each submission as the request will leave it.
	incoming map[string]*job.Submission
	// willReplace says that a run with a live service's id is its new definition, and does not just scale it.
	willReplace bool
}

// bind returns the inputs of new runs that share a spec.
func (b *binder) bind(runs []*job.Run) (after []job.Input, err error) {
	spec := &runs[0].Spec
	if len(spec.Dependencies) == 0 {
		return nil, nil
	}
	// Those of a sweep's experiments that stay have read its inputs, or will.
	siblings := slices.DeleteFunc(slices.Clone(b.incoming[spec.ID].Runs), func(run *job.Run) bool {
		return run.Seq == 0 || run.Retriable() && run.StartedAt.IsZero()
	})
	waitsForIt, sweeps := b.state.WaitingFor(runs[0].Submission), map[string][][]job.Param{}
	for i, id := range spec.Dependencies {
		input, err := b.choose(runs, i, len(siblings) > 0)
		if err != nil {
			return nil, err
		}
		if waitsForIt[input.Run] {
			return nil, refusal.Conflict.Because("job %s depends on %s, which is waiting for it; wait for one of them, or kill it", spec.ID, id)
		}
		sub := b.submission(id, input.Run)
		if input.Experiments > 0 && (len(spec.Pair) > 0 || len(siblings) > 0) {
			if input, err = fitSweep(runs, siblings, i, input, sub); err != nil {
				return nil, err
			}
			sweeps[id] = sub.Sets()[:input.Experiments]
		}
		if v := b.state.Service(spec.ID); b.willReplace && v != nil && !v.Current.Terminating() && !spec.AfterAny && readBy(runs, input, sub).Failed() {
			return nil, refusal.Conflict.Because("service %s stays as it is, since its dependency %s ended %s; replace it once that has succeeded",
				spec.ID, id, readBy(runs, input, sub).State())
		}
		after = append(after, input)
	}
	if problem, fix := spec.CheckPair((&job.Submission{Runs: runs}).Sets(), sweeps); problem != "" {
		return nil, refusal.Unsuitable.Because("job %s: tfmesos.pair: %s; %s", spec.ID, problem, fix)
	}
	return after, nil
}

// submission returns one of a job's as the request will leave it, or nil if it has been pruned.
func (b *binder) submission(jobID, id string) *job.Submission {
	if coming := b.incoming[jobID]; coming != nil && coming.ID == id {
		return coming
	}
	if sub := b.state.Submission(id); sub != nil {
		return &sub.Submission
	}
	return nil
}

// choose returns the input from the dependency with that number. It is the first of these that there is:
//
//  1. the run that the dependency names;
//  2. the one that the runs have kept from earlier ones, if other experiments of their sweep read that;
//  3. the one that comes with them;
//  4. the one that they have kept, unless it has failed and they cannot start after that;
//  5. the latest.
func (b *binder) choose(runs []*job.Run, dependency int, hasSiblings bool) (input job.Input, err error) {
	spec := &runs[0].Spec
	id := spec.Dependencies[dependency]
	if dependency < len(runs[0].After) {
		input = runs[0].After[dependency]
	}
	pinned, kept := spec.Pinned[id], b.state.Dependency(input.Run)
	switch {
	case pinned != "" && b.submission(id, pinned) == nil:
		return input, refusal.Conflict.Because("job %s depends on run %s of %s, which has been pruned; name another, from tfmesos runs %[3]s", spec.ID, pinned, id)
	case pinned != "" && input.Run != pinned:
		return b.submission(id, pinned).AsInput(), nil
	case pinned != "", hasSiblings && kept != nil && !kept.Spec().IsService():
		return input, nil
	case b.incoming[id] != nil && (!hasSiblings || kept != nil):
		return b.incoming[id].AsInput(), nil
	case input.Run != "" && kept == nil:
		return input, refusal.Conflict.Because("job %s read run %s of %s, which has been pruned; submit it again, to read the latest run", spec.ID, input.Run, id)
	case kept != nil && (spec.AfterAny || !readBy(runs, input, &kept.Submission).Failed()):
		return job.Input{Run: kept.ID, Experiments: input.Experiments}, nil
	case b.state.Latest(id) == nil:
		return input, refusal.NotSubmitted(spec.ID, id)
	}
	return b.state.Latest(id).AsInput(), nil
}

// readBy returns as much of a dependency as the runs read.
func readBy(runs []*job.Run, input job.Input, sub *job.Submission) *job.Submission {
	if input.Experiments == 0 {
		return sub
	}
	var experiments []int
	pairing, seen := job.NewPairing(runs[0].Spec.Pair, sub.Sets()[:input.Experiments]), map[string]bool{}
	for _, run := range runs {
		if key := pairing.Key(&run.Spec, run.Params); !seen[key] {
			seen[key], experiments = true, append(experiments, pairing.Experiments(key)...)
		}
	}
	if len(experiments) == 0 {
		return sub
	}
	return sub.Select(experiments)
}

// fitSweep widens an input that is a sweep to all its experiments, if a run's partners were added later.
// It refuses a run that would read anything else than a sibling with the same partners.
func fitSweep(runs, siblings []*job.Run, dependency int, input job.Input, sweep *job.Submission) (job.Input, error) {
	spec := &runs[0].Spec
	pairing, keys := job.NewPairing(spec.Pair, sweep.Sets()), map[string]bool{}
	for _, run := range runs {
		key := pairing.Key(spec, run.Params)
		if keys[key] = true; len(input.Of(pairing.Experiments(key))) == 0 {
			input = sweep.AsInput()
		}
	}
	newest := map[string]*job.Run{}
	for _, sibling := range siblings {
		key := pairing.Key(&sibling.Spec, sibling.Params)
		experiments := input.Of(pairing.Experiments(key))
		if !keys[key] || len(experiments) == 0 {
			continue
		}
		if newest[key] == nil {
			newest[key] = sweep.Select(experiments).Newest()
		}
		if len(sibling.After[dependency].Of(pairing.Experiments(key))) != len(experiments) || newest[key].NewerThanReadBy(sibling) {
			return input, refusal.Conflict.Because("%s has changed since experiment %d of %s read it, and all its experiments must read the same; "+
				"to run them all again, use tfmesos retry --downstream %[1]s", spec.Dependencies[dependency], sibling.Experiment, spec.ID)
		}
	}
	return input, nil
}
