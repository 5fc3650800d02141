package api

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func newRunID() string {
	var random [6]byte
	_, _ = rand.Read(random[:]) // never fails
	return hex.EncodeToString(random[:])
}

// newRuns returns the run of a job, or those of its experiments.
func (s *Server) newRuns(spec job.Spec) []*job.Run {
	id := newRunID()
	dir := filepath.Join(s.OutputRoot, fmt.Sprintf("%s.%s.%s", spec.FlatID(), time.Now().UTC().Format("20060102-150405"), id))
	if spec.Sweep == nil {
		return []*job.Run{{ID: id, Submission: id, Spec: spec, OutputDir: dir}}
	}

	sets := spec.Sweep.Sets
	spec.Sweep = &job.Sweep{MaxParallel: spec.Sweep.MaxParallel}
	runs := make([]*job.Run, len(sets))
	for i, params := range sets {
		runs[i] = &job.Run{ID: newRunID(), Submission: id, Experiment: i, Params: params, Spec: spec, OutputDir: filepath.Join(dir, fmt.Sprint(i))}
	}
	runs[0].ID = id
	return runs
}

// retry runs again what did not succeed: a job as a new submission, and a sweep's experiments in their places.
func (s *Server) retry(w http.ResponseWriter, r *http.Request) error {
	if _, err := readJSON(r); err != nil {
		return err
	}
	var runs []*job.Run
	err := s.Engine.View(func(sched *scheduler.Scheduler) error {
		sub, err := sched.Job(jobID(r), "")
		if err != nil {
			return err
		}
		for _, old := range sub.Runs {
			switch {
			case !old.Retriable():
			case old.Spec.Sweep == nil:
				runs = s.newRuns(old.Spec)
			default:
				// The same folder: a dependant finds one for each experiment, and the experiment its checkpoints.
				runs = append(runs, &job.Run{
					ID: newRunID(), Submission: sub.ID, Experiment: old.Experiment, Params: old.Params, Spec: old.Spec,
					OutputDir: old.OutputDir,
				})
			}
		}
		if len(runs) == 0 {
			return failure(http.StatusConflict, "job %s has nothing to retry: its state is %s, and nothing of it has failed or was killed", sub.Spec().ID, sub.State())
		}
		return nil
	})
	if err != nil {
		return err
	}
	// The policy may have changed since.
	warnings, err := s.readmit(auth.From(r.Context()), &runs[0].Spec, &runs[0].Spec)
	if err != nil {
		return err
	}
	for _, run := range runs {
		run.Spec = runs[0].Spec
	}
	return s.queue(w, r, client.JobList{Warnings: warnings}, runs)
}

// queue submits the runs, and answers with their jobs added to the list.
func (s *Server) queue(w http.ResponseWriter, r *http.Request, list client.JobList, runs []*job.Run) error {
	err := s.commit(auth.From(r.Context()), runs, func(sched *scheduler.Scheduler, now time.Time) error {
		if err := sched.Submit(now, runs); err != nil {
			return err
		}
		var submissions []*job.Submission
		for _, run := range slices.CompactFunc(slices.Clone(runs), func(a, b *job.Run) bool { return a.Submission == b.Submission }) {
			sub, _ := sched.Job(run.Spec.ID, "") // it has just been submitted
			submissions = append(submissions, sub)
		}
		list.Jobs = viewJobs(sched, submissions...)
		return nil
	})
	if err == nil {
		writeJSON(w, http.StatusCreated, list)
	}
	return err
}

// commit makes the runs' folders, and has change give the runs to the scheduler if there is room for them.
func (s *Server) commit(who auth.Identity, runs []*job.Run, change func(*scheduler.Scheduler, time.Time) error) error {
	var unused []string
	made, err := s.makeOutputDirs(runs)
	if err == nil {
		err = s.Engine.Update(func(sched *scheduler.Scheduler, now time.Time) error {
			specs := make([]*job.Spec, len(runs))
			for i, run := range runs {
				specs[i] = &run.Spec
				if _, err := sched.Service(run.Spec.ID); err == nil { // it keeps the folder that it has
					unused = append(unused, run.OutputDir)
				}
			}
			if err := s.CheckRoom(sched, who, specs...); err != nil {
				return err
			}
			return change(sched, now)
		})
	}
	if err != nil {
		unused = made
	}
	for _, dir := range slices.Backward(unused) {
		_ = os.Remove(dir) // it is empty
	}
	return err
}

// makeOutputDirs makes folders that any user can write to, since an image's
// USER is not known here. Only the root's own mode can keep others out.
func (s *Server) makeOutputDirs(runs []*job.Run) (made []string, err error) {
	rootMode := os.FileMode(0o711)
	if s.PrivateOutput {
		rootMode = 0o700
	}
	err = os.MkdirAll(s.OutputRoot, rootMode)
	mkdir := func(dir string, mode os.FileMode) {
		if err != nil {
			return
		}
		if err = os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
			err = nil // a retried experiment's
		} else if err == nil {
			made, err = append(made, dir), os.Chmod(dir, mode)
		}
	}
	for _, run := range runs {
		if run.Spec.Sweep != nil && run.ID == run.Submission {
			mkdir(filepath.Dir(run.OutputDir), 0o755)
		}
		mkdir(run.OutputDir, 0o777|os.ModeSticky)
	}
	if err != nil {
		err = fmt.Errorf("cannot make the job's output folder: %w; choose another --output-root", err)
	}
	return made, err
}
