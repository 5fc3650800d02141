package api

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"mime"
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
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return failure(http.StatusUnsupportedMediaType, "send the job file with Content-Type: application/json")
	}
	name := cmp.Or(r.URL.Query().Get("name"), "request")
	body, err := io.ReadAll(io.LimitReader(r.Body, spec.MaxFileSize+1))
	if err != nil {
		return failure(http.StatusBadRequest, "cannot read the job file: %v", err)
	}
	parsed, err := s.parseJobs(name, body, r.URL.RawQuery)
	if err != nil {
		answer := ToError(err)
		if len(body) > spec.MaxFileSize {
			answer.Status = http.StatusRequestEntityTooLarge
		}
		return answer
	}

	list := client.JobList{Jobs: []client.Job{}, Warnings: parsed.Warnings}
	var runs []*job.Run
	for _, jobSpec := range parsed.Jobs {
		warnings, err := s.Admit(&jobSpec)
		if err != nil {
			return failure(http.StatusUnprocessableEntity, "%s: %v", name, err)
		}
		list.Warnings = append(list.Warnings, warnings...)
		runs = append(runs, s.newRun(jobSpec))
	}

	err = makeOutputDirs(s.OutputRoot, runs)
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

func (s *Server) newRun(jobSpec job.Spec) *job.Run {
	var random [6]byte
	_, _ = rand.Read(random[:]) // never fails
	id := hex.EncodeToString(random[:])
	name := fmt.Sprintf("%s.%s.%s", jobSpec.FlatID(), time.Now().UTC().Format("20060102-150405"), id)
	return &job.Run{ID: id, Spec: jobSpec, OutputDir: filepath.Join(s.OutputRoot, name)}
}

// makeOutputDirs makes folders that any user can write to, since an image's
// USER is not known here. What keeps others out is that they cannot list a root
// that is made here, nor guess a run's id.
func makeOutputDirs(root string, runs []*job.Run) error {
	err := os.MkdirAll(root, 0o711)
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
