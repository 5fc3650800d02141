package state

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// subset is the experiments of a sweep that some runs read: those that it had when they were admitted, or their partners among those.
type subset struct {
	of          *Submission
	experiments []int
	// alone is set for the one partner of a paired run, whose own folder is then the input.
	alone bool
	// live counts the experiments that have no result, and failed those that have ended without success.
	live, failed int
	// killedLate counts those that have succeeded although they were killed.
	killedLate int
	// readers have a live run each, and are in inputsOrder.
	readers []*inputs
	// digest is that of its runs' ids, or "" until it is needed.
	digest string
	// state is theirs together, once they have ended and it has been needed.
	state job.State
}

// subsetKey names a subset within its sweep. A pairing has only the first two fields.
type subsetKey struct {
	experiments  int
	pair, values string
}

// subsets are those of one sweep.
type subsets struct {
	pairings     map[subsetKey]*job.Pairing
	all          map[subsetKey]*subset
	byExperiment map[int][]*subset
}

// subsetFor returns the one that a run reads.
func (sub *Submission) subsetFor(r *job.Run, in job.Input) *subset {
	if sub.subsets == nil {
		sub.subsets = &subsets{map[subsetKey]*job.Pairing{}, map[subsetKey]*subset{}, map[int][]*subset{}}
	}
	known, key := sub.subsets, subsetKey{experiments: in.Experiments, pair: strings.Join(r.Spec.Pair, " ")}
	pairing := known.pairings[key]
	if pairing == nil {
		pairing = job.NewPairing(r.Spec.Pair, sub.Sets()[:in.Experiments])
		known.pairings[key] = pairing
	}
	if key.values = pairing.Key(&r.Spec, r.Params); known.all[key] == nil {
		part := &subset{of: sub, experiments: pairing.Experiments(key.values)}
		part.alone, known.all[key] = pairing.Paired() && len(part.experiments) == 1, part
		for _, number := range part.experiments {
			known.byExperiment[number] = append(known.byExperiment[number], part)
			part.count(sub.Runs[number], 1)
		}
	}
	return known.all[key]
}

// subsetsWith returns those that have an experiment.
func (sub *Submission) subsetsWith(experiment int) []*subset {
	if sub.subsets == nil {
		return nil
	}
	return sub.subsets.byExperiment[experiment]
}

// countInSubsets enters an experiment in the counts, or with a sign of -1 takes it out.
func (sub *Submission) countInSubsets(experiment *job.Run, sign int) {
	for _, part := range sub.subsetsWith(experiment.Experiment) {
		part.count(experiment, sign)
	}
}

func (part *subset) count(experiment *job.Run, sign int) {
	if part.digest, part.state = "", ""; experiment.Result == nil {
		part.live += sign
	} else if experiment.Retriable() {
		part.failed += sign
	} else if experiment.KillRequested {
		part.killedLate += sign
	}
}

// isWhole reports whether the sweep's own folder shows exactly the subset.
func (part *subset) isWhole() bool { return !part.alone && len(part.experiments) == len(part.of.Runs) }

// dir returns the folder that its readers get.
func (part *subset) dir() string {
	switch {
	case part.alone:
		return part.of.Runs[part.experiments[0]].OutputDir
	case part.isWhole():
		return part.of.OutputDir()
	}
	return path.Join(part.of.OutputDir(), job.SubsetsDir, part.name())
}

// name changes with each retry, so that a folder's list never does.
func (part *subset) name() string {
	if part.digest == "" {
		sum := sha256.Sum256(fmt.Append(nil, runIDs(part.of.Select(part.experiments).Runs)))
		part.digest = fmt.Sprintf("%x", sum[:8])
	}
	return part.digest
}
