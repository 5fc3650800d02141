package api

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// maxPreviews bounds the answer for a file with very many jobs.
const maxPreviews = 100

// preview has a route of its own: a server that did not know a parameter of submit's would run the jobs.
func (s *Server) preview(w http.ResponseWriter, r *http.Request) error {
	body, err := readSubmission(r)
	if err != nil {
		return err
	}
	parsed, err := s.parseJobs(body, r.URL.RawQuery)
	if err != nil {
		return err
	}
	preview := client.Preview{Launches: []client.Launch{}, Warnings: append([]string{}, parsed.Warnings...)}
	if len(parsed.Jobs) > maxPreviews {
		preview.Warnings = append(preview.Warnings, fmt.Sprintf("only the first %d of %d jobs are shown", maxPreviews, len(parsed.Jobs)))
	}

	outputDirs := map[string]string{}
	for _, spec := range parsed.Jobs[:min(len(parsed.Jobs), maxPreviews)] {
		warnings, err := s.Admit(auth.From(r.Context()), &spec)
		if err != nil && ToError(err).Status != http.StatusUnprocessableEntity {
			return failure(ToError(err).Status, "%s: %v", fileName(r), err)
		} else if err != nil { // it may be meant for another cluster
			warnings = append(warnings, fmt.Sprintf("a submit would be refused here: %v", err))
		}
		preview.Warnings = append(preview.Warnings, warnings...)
		if r.URL.Query().Has("upload") {
			spec.Upload = "UPLOAD-ID"
		}
		first := job.Submission{Runs: s.newRuns(spec)}
		outputDirs[spec.ID] = first.OutputDir()

		launches, err := s.previewRun(first.Runs[0], outputDirs)
		if err != nil {
			return err
		}
		for _, launch := range launches {
			shown, err := s.ShowLaunch(r.Context(), launch)
			if err != nil {
				return failure(http.StatusUnprocessableEntity, "%s: job %s could not be launched: %v", fileName(r), spec.ID, err)
			}
			preview.Launches = append(preview.Launches, shown)
		}
	}
	writeJSON(w, http.StatusOK, preview)
	return nil
}

// previewRun takes a dependency's output folder from the same file, or else from the job that the server has.
func (s *Server) previewRun(run *job.Run, outputDirs map[string]string) (launches []msg.Launch, err error) {
	err = s.Engine.View(func(sched *scheduler.Scheduler) error {
		var inputs []string
		for _, id := range run.Spec.Dependencies {
			known := filepath.Join(s.OutputRoot, "OUTPUT-OF", id)
			if sub, err := sched.Job(id, ""); err == nil {
				known = sub.OutputDir()
			}
			inputs = append(inputs, cmp.Or(outputDirs[id], known))
		}
		launches = sched.Preview(time.Now(), *run, inputs)
		return nil
	})
	return launches, err
}
