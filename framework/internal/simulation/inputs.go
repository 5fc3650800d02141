package simulation

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// This file checks what tasks find in the folders of their inputs. It goes by each launch's variables and by the lists
// that were written, as a task would, and not by the inputs that the scheduler has recorded.

// folders is the control.Outputs of a server that has no file system but for those lists.
type folders struct{ *server }

func (folders) Root() string                                            { return "/output" }
func (f folders) Copied() bool                                          { return f.copies }
func (folders) Make([]*job.Run, control.TeamAccounts) ([]string, error) { return nil, nil }
func (folders) OpenToTeam([]*job.Run, control.TeamAccounts) error       { return nil }
func (folders) Remove([]string)                                         {}

func (f folders) List(dir string, experiments []*job.Run) error {
	if !f.calm() && f.chance(0.1) {
		f.counts["lists that cannot be written"]++
		return errors.New("the disk is full")
	}
	f.oracle.lists[dir] = nil
	for _, run := range experiments {
		f.oracle.lists[dir] = append(f.oracle.lists[dir], run.ID)
	}
	f.log("scheduler", "lists %v in %s", f.oracle.lists[dir], dir)
	return nil
}

// inFolder returns the runs whose results are in a folder now.
func (o *oracle) inFolder(dir string) (runs []*job.Run) {
	for _, id := range o.lists[dir] {
		runs = append(runs, o.writerOf(o.run(id).OutputDir))
	}
	if writer := o.writerOf(dir); writer != nil {
		runs = append(runs, writer)
	}
	return runs
}

// writerOf returns the latest run that has that output folder, or nil.
func (o *oracle) writerOf(dir string) *job.Run {
	for _, run := range slices.Backward(o.runs) {
		if run.OutputDir == dir {
			return run
		}
	}
	return nil
}

// checkInputs takes a task whose command starts.
func (o *oracle) checkInputs(run *job.Run, t *task) {
	if record := o.record(t); len(run.After) == 0 || record == nil || record.State.Ended() {
		return // one that was given up may find anything
	}
	var read []string
	for i, dir := range strings.Split(t.Env["TFMESOS_INPUT_DIRS"], ":") {
		read = append(read, o.checkInput(run, run.Spec.Dependencies[i], dir))
	}
	o.reads[run.ID] = read
	for _, other := range o.runs {
		earlier := o.reads[other.ID]
		if other.Submission != run.Submission || other == run || earlier == nil || other.StartedAt.IsZero() || o.writerOf(other.OutputDir) != other {
			continue
		}
		for i := range read {
			// Paired experiments of different days read different experiments, but of one run.
			was, is := earlier[i], read[i]
			if len(run.Spec.Pair) > 0 && dayOf(other) != dayOf(run) {
				was, is = strings.Fields(was)[0], strings.Fields(is)[0]
			}
			o.counts["experiments with an input"]++
			o.require(was == is, SameInputs, "%s reads %s, and experiment %d read %s", t.TaskID, is, other.Experiment, was)
		}
	}
}

// checkInput returns what a run finds of one dependency: its submission, and then its runs. A service need only be up, and may have been replaced.
func (o *oracle) checkInput(run *job.Run, dependency, dir string) string {
	found := o.inFolder(dir)
	o.require(len(found) > 0 && found[0].Spec.ID == dependency, SameInputs, "%s starts, and %s has nothing of %s", run.ID, dir, dependency)
	if found[0].Service != nil {
		return "service"
	}
	pinned := run.Spec.Pinned[dependency]
	o.require(cmp.Or(pinned, found[0].Submission) == found[0].Submission, SameInputs, "%s names run %s, and reads %s", run.ID, pinned, dir)
	read := found[0].Submission
	for _, input := range found {
		// A service that runs after any end stays up while what has failed is retried.
		ended := input.Result != nil && (run.Spec.AfterAny || input.Result.State == job.Succeeded) || run.Spec.AfterAny && run.Service != nil
		o.require(ended, SameInputs, "%s starts, and %s is %s", run.ID, input.ID, input.State())
		o.counts["starts after a dependency that "+string(input.State())]++
		if len(run.Spec.Pair) > 0 && dayOf(input) != "" {
			o.counts["partners read"]++
			o.require(dayOf(input) == dayOf(run), SameInputs, "%s is of %s, and reads %s of %s", run.ID, dayOf(run), input.ID, dayOf(input))
		}
		read += " " + input.ID
	}
	if strings.Contains(dir, job.SubsetsDir) {
		o.counts["subsets read"]++
	}
	return read
}

// checkInputsKept takes any run, and one that is pruned. A live service needs the inputs of each version that it may be rolled back to.
func (o *oracle) checkInputsKept(run, pruned *job.Run) {
	if run.Result != nil {
		return
	}
	o.require(!run.Reads(pruned.Submission), InputsKept, "%s was pruned, and %s reads it", pruned.ID, run.ID)
	if len(run.After) > 0 {
		o.counts["runs pruned beside live inputs"]++
	}
	for i := 0; run.Service != nil && i < len(run.Service.Versions); i++ {
		version := o.run(run.Service.Versions[i].Run)
		o.require(version != nil && !version.Reads(pruned.Submission), InputsKept, "%s was pruned, and %s may be rolled back to it", pruned.ID, run.ID)
	}
}
