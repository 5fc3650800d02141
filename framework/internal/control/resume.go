package control

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/folder"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// A run that resumes another is stored at once, and waits while the old output folder is copied. So no
// request lasts as long as the copy, a kill stops it, and a server that restarts begins it again.

// resumeFrom has new runs start with the files of old ones. Each old run stands for as many new ones, in order.
func (c *Control) resumeFrom(runs, old []*job.Run) (warnings []string, err error) {
	empty, mixed, onlyWork, each := 0, false, false, len(runs)/len(old)
	for i, from := range old {
		source := job.Resume{Run: from.ID, Dir: from.OutputDir}
		if from.Resume.Pending() { // it ended before it had any files
			source = *from.Resume
		} else if dirs := movedUp(from); len(dirs) == 1 {
			source.MovedUp = dirs[0]
		} else {
			mixed = mixed || len(dirs) > 1
		}
		if err := c.checkKept(&source); err != nil {
			return nil, refusal.Conflict.Because("%v; leave out --resume to start afresh", err)
		}
		entries, err := os.ReadDir(source.Dir)
		if err != nil {
			return nil, refusal.Conflict.Because("cannot resume run %s of %s, whose output folder has been removed or cannot be read (%v); "+
				"leave out --resume to start afresh", from.ID, from.Spec.ID, err)
		}
		if entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == kept.Dir }); len(entries) == 0 {
			empty++
		}
		onlyWork = onlyWork || len(entries) == 1 && entries[0].Name() == job.KeptWorkDirs
		for _, run := range runs[i*each : (i+1)*each] {
			run.Resume = &source
		}
	}
	switch id := old[0].Spec.ID; {
	case empty == len(old):
		return nil, refusal.Conflict.Because("run %s of %s has left no file in its output folder to resume from; "+
			"choose another with --run, or leave out --resume to start afresh", old[0].Submission, id)
	case empty > 0:
		warnings = append(warnings, fmt.Sprintf("%d of the %d experiments of %s have left no file to resume from, and start afresh", empty, len(old), id))
	}
	if onlyWork {
		warnings = append(warnings, fmt.Sprintf("%s saved files only in its working folder, which starts afresh; "+
			"a command that is to go on from them must look under $TFMESOS_OUTPUT_DIR/%s", old[0].Spec.ID, job.KeptWorkDirs))
	}
	if mixed {
		warnings = append(warnings, fmt.Sprintf("several instances of %s have moved their files up into the run's folder, "+
			"so they start afresh unless they look in $TFMESOS_RUN_OUTPUT_DIR", old[0].Spec.ID))
	}
	return warnings, nil
}

// movedUp returns the folders of the instances that have succeeded, and have nothing left there but their metrics.
func movedUp(run *job.Run) (dirs []string) {
	for _, task := range run.Tasks {
		if dir := run.ResultsOf(task).InstanceDir; dir != "" && task.State == job.TaskFinished {
			left, _ := os.ReadDir(filepath.Join(run.OutputDir, dir)) // as a rule it has gone
			if len(left) == 0 || len(left) == 1 && left[0].Name() == job.MetricsFile {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// ofMovedUp reports whether something in a run's folder came from the one instance that has not kept its own. The others' files are hard links.
func ofMovedUp(run *job.Run, from *os.Root, name string, info fs.FileInfo) bool {
	if slices.Contains([]string{job.MetricsFile, kept.Dir, job.KeptWorkDirs, job.SetAsideDir}, name) || strings.HasPrefix(name, job.InstancePrefix) {
		return false
	}
	return !slices.ContainsFunc(run.Tasks, func(task *job.Task) bool {
		own, _ := from.Lstat(filepath.Join(run.ResultsOf(task).InstanceDir, name))
		return os.SameFile(own, info)
	})
}

// checkKept fails for results that count as removed, of which some files may still be there.
func (c *Control) checkKept(source *job.Resume) error {
	if run := c.Records.Run(source.Run); run != nil && c.ResultsOf(run).Removed() {
		return errors.New(c.ResultsOf(run).Removal())
	}
	return nil
}

// resumeAgain has a retry start as the run did. An experiment keeps its folder, and so any copy that is there.
func (c *Control) resumeAgain(retry, failed *job.Run) {
	if retry.RerunOf = failed.RerunOf; failed.Resume != nil {
		retry.Resume = failed.Resume.Copied(time.Time{})
		if retry.OutputDir == failed.OutputDir && !failed.Resume.Pending() {
			retry.Resume.CopiedAt = c.config.Now()
		}
	}
}

// startCopies makes the copies for which any of these stored runs waits. Those of one submission take turns.
func (c *Control) startCopies(runs []*job.Run) {
	waiting := map[string][]*job.Run{}
	for _, run := range runs {
		if run = c.Records.Run(run.ID); run != nil && run.Result == nil && run.Resume.Pending() {
			waiting[run.Submission] = append(waiting[run.Submission], run)
		}
	}
	for _, runs := range waiting {
		go func() {
			for _, run := range runs {
				if errors.Is(c.copyFor(run), refusal.Stopped) {
					return
				}
			}
		}()
	}
}

var errEnded = errors.New("the run has ended")

// copyFor returns once the scheduler knows how the copy went, or has stopped.
func (c *Control) copyFor(run *job.Run) error {
	defer c.lockKey(run.OutputDir)() // an experiment that was killed may still be clearing the folder of its retry
	stop := func() error {
		// A service's next definition takes over its folder.
		if now := c.Records.Run(run.ID); now == nil || now.Result != nil && (now.Service == nil || now.Service.ReplacedBy == "") {
			return errEnded
		}
		return c.checkKept(run.Resume)
	}
	if errors.Is(stop(), errEnded) {
		return nil
	}
	done := scheduler.Resumed{RunID: run.ID}
	files := folder.Copy{
		From: run.Resume.Dir, To: run.OutputDir, Except: kept.Dir, Stop: stop,
		Reserve: func(bytes int64) error { return c.CanStore(run.Spec.Owner, bytes) },
		Also:    run.Resume.MovedUp, AlsoGets: func(from *os.Root, name string, info fs.FileInfo) bool { return ofMovedUp(run, from, name, info) },
	}
	if err := files.Run(); err != nil {
		done.Failure = fmt.Sprintf("the output folder of run %s could not be copied: %v", run.Resume.Run, err)
	}
	for {
		if err := c.apply(done); err == nil || errors.Is(err, refusal.Stopped) {
			return err
		}
		time.Sleep(5 * time.Second) // the store has failed, which the engine has logged
	}
}
