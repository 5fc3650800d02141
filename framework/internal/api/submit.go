package api

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func (s *Server) submit(w http.ResponseWriter, r *http.Request) error {
	body, err := readSubmission(r)
	if err != nil {
		return err
	}
	parsed, err := s.parse(r, body)
	if err != nil {
		return err
	}

	list := client.JobList{Jobs: []client.Job{}, Warnings: parsed.Warnings}
	var runs []*job.Run
	for _, jobSpec := range parsed.Jobs {
		warnings, err := s.Admit(&jobSpec)
		if err != nil {
			return failure(http.StatusUnprocessableEntity, "%s: %v", fileName(r), err)
		}
		list.Warnings = append(list.Warnings, warnings...)
		runs = append(runs, s.newRun(jobSpec))
	}

	err = s.makeOutputDirs(runs)
	if err == nil {
		err = s.Engine.Update(func(sched *scheduler.Scheduler, now time.Time) error {
			if err := sched.Submit(now, runs); err != nil {
				return err
			}
			list.Jobs = viewJobs(sched, runs...)
			return nil
		})
	}
	if err != nil {
		for _, run := range runs {
			_ = os.Remove(run.OutputDir) // empty, if it was made at all
		}
		return err
	}
	writeJSON(w, http.StatusCreated, list)
	return nil
}

func fileName(r *http.Request) string { return cmp.Or(r.URL.Query().Get("name"), "request") }

// parse reads the job file of a request.
func (s *Server) parse(r *http.Request, body spec.Submission) (spec.Result, error) {
	parsed, err := s.parseJobs(body, r.URL.RawQuery)
	if err != nil {
		answer := ToError(err)
		if len(body.Data) > spec.MaxFileSize {
			answer.Status = http.StatusRequestEntityTooLarge
		}
		return parsed, answer
	}
	return parsed, s.attachUpload(r, parsed.Jobs)
}

func (s *Server) newRun(jobSpec job.Spec) *job.Run {
	var random [6]byte
	_, _ = rand.Read(random[:]) // never fails
	id := hex.EncodeToString(random[:])
	name := fmt.Sprintf("%s.%s.%s", jobSpec.FlatID(), time.Now().UTC().Format("20060102-150405"), id)
	return &job.Run{ID: id, Spec: jobSpec, OutputDir: filepath.Join(s.OutputRoot, name)}
}

// makeOutputDirs makes folders that any user can write to, since an image's
// USER is not known here. Only the root's own mode can keep others out.
func (s *Server) makeOutputDirs(runs []*job.Run) error {
	mode := os.FileMode(0o711)
	if s.PrivateOutput {
		mode = 0o700
	}
	err := os.MkdirAll(s.OutputRoot, mode)
	for _, run := range runs {
		if err == nil {
			err = os.Mkdir(run.OutputDir, 0o700)
		}
		if err == nil {
			err = os.Chmod(run.OutputDir, 0o777|os.ModeSticky)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot make the job's output folder: %w; choose another --output-root", err)
	}
	return nil
}
