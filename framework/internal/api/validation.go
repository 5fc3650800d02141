package api

import (
	"fmt"
	"net/http"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/overview"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// maxFitted is how many of a file's jobs are held against every agent, since a page asks as its user types.
const maxFitted = 5

// validate says what submit would. A file that would be refused is an answer, not an error.
func (s *Server) validate(w http.ResponseWriter, r *http.Request) error {
	body, err := readSubmission(r)
	if err != nil {
		return err
	}
	result := client.Validation{Jobs: []client.ValidJob{}, Warnings: []string{}}
	if err := s.rehearse(r, body, &result); err != nil {
		if result.Refusal = ToError(err); result.Refusal.Status >= http.StatusInternalServerError {
			return err
		}
	}
	writeJSON(w, http.StatusOK, result)
	return nil
}

func (s *Server) rehearse(r *http.Request, body spec.Submission, result *client.Validation) error {
	parsed, err := s.parse(r, body)
	result.Warnings = append(result.Warnings, parsed.Warnings...)
	if err != nil {
		return err
	}
	who := auth.From(r.Context())
	var specs []*job.Spec
	var runs []*job.Run
	for i := range parsed.Jobs {
		jobSpec := &parsed.Jobs[i]
		warnings, err := s.Admit(who, jobSpec)
		if err != nil {
			return err
		}
		valid := client.ValidJob{ID: jobSpec.ID, Roles: overview.Roles(jobSpec)}
		if jobSpec.Sweep != nil {
			valid.Experiments = len(jobSpec.Sweep.Sets)
		}
		for _, run := range s.newRuns(*jobSpec) {
			specs, runs = append(specs, &run.Spec), append(runs, run)
		}
		result.Jobs, result.Warnings = append(result.Jobs, valid), append(result.Warnings, warnings...)
	}

	return s.Engine.View(func(sched *scheduler.Scheduler) error {
		if err := s.CheckRoom(sched, who, specs...); err != nil {
			return err
		}
		if err := sched.CheckSubmit(runs); err != nil {
			return err
		}
		for _, jobSpec := range parsed.Jobs[:min(len(parsed.Jobs), maxFitted)] {
			if why := sched.WhyNever(&jobSpec); why != "" {
				result.Warnings = append(result.Warnings, fmt.Sprintf("job %s would wait for another agent: %s", jobSpec.ID, why))
			}
		}
		return nil
	})
}
