package lifecycle

import (
	"maps"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler/state"
	"github.com/tfmesos/tfmesos/framework/internal/spec/order"
)

// binder chooses the inputs of one request's runs.
type binder struct {
	state *state.State
	// incoming has, by job id, each submission as the request will leave it.
	incoming map[string]*job.Submission
	// willReplace says that a run with a live service's id is its new definition, and does not just scale it.
	willReplace bool
}

// bind returns the inputs of one job's new runs. They come in parts, each of which shares a spec, as a sweep's do that was retried or extended.
func (b *binder) bind(parts [][]*job.Run) (after [][]job.Input, err error) {
	spec, after := &parts[0][0].Spec, make([][]job.Input, len(parts))
	if len(spec.Dependencies) == 0 {
		return after, nil
	}
	// Those of a sweep's experiments that stay have read its inputs, or will.
	siblings := slices.DeleteFunc(slices.Clone(b.incoming[spec.ID].Runs), func(run *job.Run) bool {
		return run.Seq == 0 || run.Retriable() && run.StartedAt.IsZero()
	})
	waitsForIt := b.state.WaitingFor(parts[0][0].Submission)
	for i, id := range spec.Dependencies {
		inputs, err := b.chooseForAll(parts, siblings, i)
		if err != nil {
			return nil, err
		}
		if waitsForIt[inputs[0].Run] {
			return nil, refusal.Conflict.Because("job %s depends on %s, which is waiting for it; wait for one of them, or kill it", spec.ID, id)
		}
		if inputs[0].Experiments > 0 && (len(spec.Pair) > 0 || len(siblings) > 0) {
			if err := fitParts(parts, siblings, i, inputs, b.submission(id, inputs[0].Run)); err != nil {
				return nil, err
			}
		}
		for n, runs := range parts {
			after[n] = append(after[n], inputs[n])
			if err := b.checkCanStart(runs, inputs[n], b.submission(id, inputs[n].Run)); err != nil {
				return nil, err
			}
		}
	}
	for n := 0; n < len(parts) && err == nil; n++ {
		err = b.checkPair(parts[n], after[n])
	}
	return after, err
}

// checkCanStart refuses runs whose input has failed, where their failing with it would do harm or mislead.
func (b *binder) checkCanStart(runs []*job.Run, input job.Input, sub *job.Submission) error {
	spec, id := &runs[0].Spec, sub.Spec().ID
	v := b.state.Service(spec.ID)
	replaces, isOld := b.willReplace && v != nil && !v.Current.Terminating(), b.newest(id).ID != sub.ID
	if spec.AfterAny || !replaces && !isOld && spec.Pinned[id] == "" {
		return nil
	}
	read := readBy(runs, input, sub)
	switch {
	case !read.Failed():
		return nil
	case spec.Pinned[id] != "":
		return refusal.Conflict.Because("job %s depends on run %s of %s, which ended %s; name one that has succeeded, from tfmesos runs %[3]s",
			spec.ID, sub.ID, id, read.State())
	case replaces:
		return refusal.Conflict.Because("service %s stays as it is, since its dependency %s ended %s; replace it once that has succeeded", spec.ID, id, read.State())
	}
	return refusal.Conflict.Because("all experiments of %s must read run %s of %s, where what these need ended %s; "+
		"to run them all on the latest run, use tfmesos retry --downstream %[3]s", spec.ID, sub.ID, id, read.State())
}

func (b *binder) checkPair(runs []*job.Run, after []job.Input) error {
	spec, sweeps := &runs[0].Spec, map[string][][]job.Param{}
	for i, id := range spec.Dependencies {
		if after[i].Experiments > 0 && len(spec.Pair) > 0 {
			sweeps[id] = b.submission(id, after[i].Run).Sets()[:after[i].Experiments]
		}
	}
	if problem, fix := spec.CheckPair((&job.Submission{Runs: runs}).Sets(), sweeps); problem != "" {
		return refusal.Unsuitable.Because("job %s: tfmesos.pair: %s; %s", spec.ID, problem, fix)
	}
	return nil
}

// newest returns a job's latest submission as the request will leave it, or nil.
func (b *binder) newest(jobID string) *job.Submission {
	if latest := b.state.Latest(jobID); b.incoming[jobID] == nil && latest != nil {
		return &latest.Submission
	}
	return b.incoming[jobID]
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

// chooseForAll returns each part's input from the dependency with that number. All are one run of it, and the one that the siblings have.
func (b *binder) chooseForAll(parts [][]*job.Run, siblings []*job.Run, dependency int) (inputs []job.Input, err error) {
	id := parts[0][0].Spec.Dependencies[dependency]
	var theirs job.Input
	if len(siblings) > 0 {
		theirs = siblings[0].After[dependency]
	}
	sub := b.state.Dependency(theirs.Run)
	if sub == nil && theirs.Run != "" {
		return nil, pruned(siblings[0], dependency)
	}
	inputs = make([]job.Input, len(parts))
	for n, runs := range parts {
		switch own := keptBy(runs[0], dependency); {
		case sub == nil || sub.Spec().IsService():
			if inputs[n], err = b.choose(runs, dependency); err != nil {
				return nil, err
			}
		case own.Run == theirs.Run && len(runs[0].Spec.Pair) > 0: // which may have had other experiments then
			inputs[n] = own
		default:
			inputs[n] = theirs
		}
	}
	if sub == nil && slices.ContainsFunc(inputs, func(input job.Input) bool { return input != inputs[0] }) {
		from := b.submission(id, inputs[0].Run)
		if slices.ContainsFunc(inputs, func(input job.Input) bool { return input.Run != from.ID }) {
			from = b.newest(id)
		}
		inputs = slices.Repeat([]job.Input{from.AsInput()}, len(parts))
	}
	return inputs, nil
}

// keptBy returns the input that a new run has kept from an earlier one, if any.
func keptBy(run *job.Run, dependency int) (input job.Input) {
	if dependency < len(run.After) {
		input = run.After[dependency]
	}
	return input
}

func pruned(run *job.Run, dependency int) error {
	return refusal.Conflict.Because("job %s read run %s of %s, which has been pruned; submit it again, to read the latest run",
		run.Spec.ID, run.After[dependency].Run, run.Spec.Dependencies[dependency])
}

// choose returns the input of runs that are free to read any. It is the first of these that there is:
//
//  1. the run that the dependency names;
//  2. the one that they have kept, unless it has failed and they cannot start after that;
//  3. the one that comes with them;
//  4. the latest.
func (b *binder) choose(runs []*job.Run, dependency int) (job.Input, error) {
	spec, input := &runs[0].Spec, keptBy(runs[0], dependency)
	id := spec.Dependencies[dependency]
	pinned, kept := spec.Pinned[id], b.state.Dependency(input.Run)
	switch {
	case pinned != "" && b.submission(id, pinned) == nil:
		return input, refusal.Conflict.Because("job %s depends on run %s of %s, which has been pruned; name another, from tfmesos runs %[3]s", spec.ID, pinned, id)
	case pinned != "" && input.Run != pinned:
		return b.submission(id, pinned).AsInput(), nil
	case pinned != "":
		return input, nil
	case b.incoming[id] != nil && (kept == nil || kept.Spec().IsService()):
		return b.incoming[id].AsInput(), nil
	case input.Run != "" && kept == nil:
		return input, pruned(runs[0], dependency)
	case kept != nil && (spec.AfterAny || !readBy(runs, input, b.submission(id, kept.ID)).Failed()):
		return job.Input{Run: kept.ID, Experiments: input.Experiments}, nil
	case b.newest(id) == nil:
		return input, order.NotSubmitted(spec.ID, id, slices.Sorted(maps.Keys(b.incoming)))
	}
	return b.newest(id).AsInput(), nil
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

// fitParts is fitSweep for each part's input. If two runs with the same partners would then read different experiments, all read the whole sweep.
func fitParts(parts [][]*job.Run, siblings []*job.Run, dependency int, inputs []job.Input, sweep *job.Submission) (err error) {
	pairing, read, differ := job.NewPairing(parts[0][0].Spec.Pair, sweep.Sets()), map[string]int{}, false
	for n, runs := range parts {
		if inputs[n], err = fitSweep(runs, siblings, dependency, inputs[n], sweep); err != nil {
			return err
		}
		for _, run := range runs {
			key := pairing.Key(&run.Spec, run.Params)
			count := len(inputs[n].Of(pairing.Experiments(key)))
			before, seen := read[key]
			read[key], differ = count, differ || seen && before != count
		}
	}
	for n := 0; differ && n < len(parts) && err == nil; n++ {
		inputs[n], err = fitSweep(parts[n], siblings, dependency, sweep.AsInput(), sweep)
	}
	return err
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
