package api

import (
	"net/http"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func (s *Server) why(w http.ResponseWriter, r *http.Request) error {
	return answer(s, w, func(sched *scheduler.Scheduler) (client.Standing, error) {
		standing, err := sched.Standing(jobID(r))
		if err != nil {
			return client.Standing{}, err
		}
		spec := &standing.Run.Spec
		view := client.Standing{
			ID: spec.ID, State: client.JobState(standing.State), Reason: sched.Explainer()(standing.Run),
			Position: standing.Position, Waiting: standing.Waiting, Priority: spec.Priority,
			Owner: spec.Owner, OwnerGPUs: standing.OwnerGPUs, OwnerLimit: standing.OwnerLimit,
			HeldOn: append([]string{}, standing.HeldOn...), Roles: []client.RoleStanding{},
		}
		for _, role := range standing.Roles {
			turnedDown := make([]client.Rejection, len(role.Rejections))
			for i, rejection := range role.Rejections {
				turnedDown[i] = client.Rejection(rejection)
			}
			view.Roles = append(view.Roles, client.RoleStanding{Role: role.Role, Needs: role.Needs, Fitting: role.Fitting, TurnedDown: turnedDown})
		}
		return view, nil
	})
}
