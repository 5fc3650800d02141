package api

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

const (
	maxImages  = 100
	surveyWait = 4 * time.Second
)

func (s *Server) pull(w http.ResponseWriter, r *http.Request) error {
	body, err := readJSON(r)
	if err != nil {
		return err
	}
	var request client.PullRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return failure(http.StatusBadRequest, `the body must be like {"images": ["tf:2"], "constraints": [], "keep": false}: %v`, err)
	}
	if len(request.Images) == 0 || len(request.Images) > maxImages {
		return failure(http.StatusBadRequest, "give 1 to %d images, not %d", maxImages, len(request.Images))
	}
	if request.Keep {
		if err := auth.From(r.Context()).Check(auth.Administer); err != nil {
			return err
		}
	}
	for _, image := range request.Images {
		if err := spec.CheckImage(image); err != nil {
			return failure(http.StatusBadRequest, "%v", err)
		}
	}
	constraints, err := spec.ParseConstraints(request.Constraints)
	if err != nil {
		return failure(http.StatusBadRequest, "%v", err)
	}
	for _, c := range constraints {
		if c.Value == "" || c.Operator == job.MaxPer || c.Operator == job.GroupBy {
			return failure(http.StatusBadRequest, "%s spreads tasks, and selects no agent; use LIKE, UNLIKE or IS with a value", c.Operator)
		}
	}
	return s.startOperation(w, func(sched *scheduler.Scheduler, now time.Time) (*scheduler.Operation, error) {
		return sched.Pull(now, request.Images, constraints, request.Keep)
	})
}

func (s *Server) examine(w http.ResponseWriter, r *http.Request) error {
	return s.startExamination(w, r, false)
}

func (s *Server) examineFully(w http.ResponseWriter, r *http.Request) error {
	return s.startExamination(w, r, true)
}

func (s *Server) startExamination(w http.ResponseWriter, r *http.Request, full bool) error {
	body, err := readSubmission(r)
	if err != nil {
		return err
	}
	var role *job.Role
	if len(body.Data) > 0 {
		if role, err = s.roleToCheck(r, body); err != nil {
			return err
		}
	}
	return s.startOperation(w, func(sched *scheduler.Scheduler, now time.Time) (*scheduler.Operation, error) {
		return sched.Examine(now, role, full)
	})
}

func (s *Server) roleToCheck(r *http.Request, file spec.Submission) (*job.Role, error) {
	parsed, err := s.parse(r, file)
	if err != nil {
		return nil, err
	}
	if len(parsed.Jobs) != 1 {
		return nil, failure(http.StatusBadRequest, "the file has %d jobs; give one whose check to run", len(parsed.Jobs))
	}
	// No command is run, and no instance has to fit.
	checked := &parsed.Jobs[0]
	checked.Gang, checked.Roles = false, []job.Role{slices.MaxFunc(checked.Roles, func(a, b job.Role) int { return a.GPUs - b.GPUs })}
	role := &checked.Roles[0]
	if role.Instances = 0; role.Cmd == "" && len(role.Args) == 0 {
		role.Cmd = "true"
	}
	if _, err := s.Admit(auth.From(r.Context()), checked); err != nil {
		return nil, err
	}
	return &checked.Roles[0], nil
}

func (s *Server) startOperation(w http.ResponseWriter, start func(*scheduler.Scheduler, time.Time) (*scheduler.Operation, error)) error {
	// Just after a start, an operation would find no agent.
	ctx, cancel := context.WithTimeout(context.Background(), surveyWait)
	defer cancel()
	_ = s.Engine.Await(ctx, (*scheduler.Scheduler).Surveyed) // the operation says if the master is away

	var view client.Operation
	err := s.Engine.Update(func(sched *scheduler.Scheduler, now time.Time) error {
		op, err := start(sched, now)
		if err == nil {
			view = viewOperation(op)
		}
		return err
	})
	if err == nil {
		writeJSON(w, http.StatusAccepted, view)
	}
	return err
}

func (s *Server) getOperation(w http.ResponseWriter, r *http.Request) error {
	return answer(s, w, func(sched *scheduler.Scheduler) (client.Operation, error) {
		op, err := sched.Operation(r.PathValue("id"))
		if err != nil {
			return client.Operation{}, err
		}
		return viewOperation(op), nil
	})
}

func viewOperation(op *scheduler.Operation) client.Operation {
	view := client.Operation{ID: op.ID, Done: op.Done(), Steps: make([]client.Step, len(op.Steps))}
	for i, step := range op.Steps {
		view.Steps[i] = client.Step{
			Kind: client.StepKind(step.Kind), Test: client.Test(step.Test), Agent: step.AgentID, Host: step.Host, GPU: step.GPU, Image: step.Image,
			Simulated: step.Simulated && step.Kind == msg.Check, State: client.StepState(step.State),
			Cause: string(step.Outcome.Cause), Reason: step.Outcome.Reason, Message: step.Outcome.Message, Report: viewReport(step.Report),
			DoneBytes: step.Progress.GetDoneBytes(), TotalBytes: step.Progress.GetTotalBytes(),
		}
	}
	return view
}

func (s *Server) listImages(w http.ResponseWriter, _ *http.Request) error {
	return answer(s, w, func(sched *scheduler.Scheduler) (client.StandingList, error) {
		list := client.StandingList{Images: []client.StandingImage{}}
		for _, standing := range sched.StandingImages() {
			image := client.StandingImage{Image: standing.Image}
			for _, c := range standing.Constraints {
				image.Constraints = append(image.Constraints, []string{c.Field, string(c.Operator), c.Value})
			}
			list.Images = append(list.Images, image)
		}
		return list, nil
	})
}

func (s *Server) forgetImage(w http.ResponseWriter, r *http.Request) error {
	err := s.Engine.Update(func(sched *scheduler.Scheduler, _ time.Time) error {
		return sched.ForgetImage(r.URL.Query().Get("image"))
	})
	if err != nil {
		return err
	}
	return s.listImages(w, r)
}
