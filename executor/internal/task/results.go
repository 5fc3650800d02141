package task

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/metrics"
	"github.com/tfmesos/tfmesos/executor/internal/results"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// keepingInterval is the time between the statuses that keep the scheduler from destroying an executor that is still copying.
const keepingInterval = 2 * time.Second

var errShutdown = errors.New("the agent's shutdown left too little time")

// outputDir is the folder that the command is given.
func (t *Task) outputDir() string {
	return filepath.Join(t.launch.OutputDir, t.launch.Results.GetInstanceDir())
}

// prepareOutput comes before a gang's members are released, so that what a peer writes counts as new.
func (t *Task) prepareOutput() {
	if t.launch.OutputDir == "" {
		return
	}
	err := results.MakeOutputDir(t.launch.OutputDir)
	if err == nil {
		err = results.MakeDir(t.outputDir())
	}
	if err != nil {
		t.host.Log.Printf("the output folder is not writable (%v); give the task's user access to it, or set the job's \"user\"", err)
	}
	t.oldMetrics = metrics.VersionIn(t.outputDir())
}

// watchWorkDir returns nil if the working folder is not to be kept.
func (t *Task) watchWorkDir(env run.Env) *results.WorkDir {
	dir, err := os.Getwd()
	if err != nil || t.launch.OutputDir == "" || t.launch.Results.GetWorkDir() == "" {
		return nil
	}
	skip := []string{t.launch.OutputDir, t.madeHome, filepath.Join(env["HOME"], ".cache")}
	if t.launch.Copy != nil {
		skip = append(skip, filepath.Join(t.sandbox(), pb.SandboxInputs), filepath.Join(t.sandbox(), pb.SandboxCopy))
	}
	for _, secret := range t.launch.Secrets { // a chmod would make one count as changed
		if path := secret.Path; filepath.IsAbs(path) {
			skip = append(skip, path)
		} else if path != "" {
			skip = append(skip, filepath.Join(t.ownSandbox, path))
		}
	}
	return results.Watch(dir, t.ownSandbox, skip...)
}

// collect gathers the results of a command that has ended. If some are lost, a success becomes a failure.
func (t *Task) collect(work *results.WorkDir, outcome *pb.Outcome) {
	if t.launch.OutputDir == "" {
		return
	}
	t.readMetrics()
	progress := t.whileKeeping()
	lose := func(what string, err error) {
		const format = "%s could not all be put in the output folder (%v); check that it has room, and that the task's user may write there."
		if outcome.Cause != "" {
			t.warn(format, what, err)
			return
		}
		lost := cause.ResultsLost.Because(format, what, err)
		outcome.Cause, outcome.Reason = lost.Cause, lost.Reason
	}

	if work != nil {
		dest := filepath.Join(t.launch.OutputDir, t.launch.Results.WorkDir)
		kept, err := work.Keep(t.overtime, dest, progress)
		if err != nil {
			lose("The files that the command made in its working folder", err)
		}
		if kept.Files > 0 {
			outcome.KeptDir = filepath.Join(cmp.Or(t.copied.serverDir, t.launch.OutputDir), t.launch.Results.WorkDir)
		}
		if kept.Dropped != "" {
			t.warn("The working folder of the task's oldest attempt was removed from %s: only the latest %d are kept.", kept.Dropped, results.Earlier+1)
		}
	}
	if t.launch.Copy != nil { // the server merges an instance's files
		if err := t.copied.folder.Finish(t.copied.watch.CutOff(int(outcome.GetExitCode()))); err != nil {
			t.host.Log.Printf("cannot list the output folder for the server, which will look for itself (%v)", err)
		} else {
			outcome.NoOutputs = t.copied.folder.Unused()
		}
	} else if t.launch.Results.GetInstanceDir() != "" && outcome.Cause == "" {
		merged, err := results.Merge(t.overtime, t.outputDir(), metrics.FileName, time.Unix(0, t.launch.Results.SubmittedAt), progress)
		if err != nil {
			lose("The instance's files", err)
		}
		if merged.Conflicts > 0 {
			t.warn("Another instance has also written %s, so this one's files stay in %s.", merged.Example, t.outputDir())
		}
	}
	if err := results.HandOver(t.launch.OutputDir, progress); err != nil {
		t.warn("The owner of the output folder may be unable to read or delete some results (%v).", err)
	}
	if t.launch.Container {
		_ = results.HandOver(t.sandbox(), progress) // so that an agent which is not root can serve and remove it
	}
}

// whileKeeping returns a Progress that tells the scheduler of it now and then.
func (t *Task) whileKeeping() results.Progress {
	last := time.Now()
	return func() {
		if time.Since(last) >= keepingInterval {
			t.progress(t.status(driver.Running, &pb.Report{Keeping: true}))
			last = time.Now()
		}
	}
}

func (t *Task) readMetrics() {
	if now := metrics.VersionIn(t.outputDir()); now == t.oldMetrics && now != (metrics.Version{}) {
		t.warn("No metrics are reported: the command did not write %s, and the one in its output folder is from before it started.", metrics.FileName)
		return
	}
	var err error
	if t.found.Metrics, err = metrics.Read(t.outputDir(), t.mask.Text); err != nil {
		t.host.Log.Print(err)
	}
}
