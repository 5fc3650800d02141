package control

import (
	"context"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

const (
	maxReason = 1000
	maxImages = 100
)

// GPUs lists every agent with its GPUs.
func (c *Control) GPUs() (client.GPUList, error) {
	return ask(c, func(s *scheduler.Scheduler) (client.GPUList, error) {
		return client.GPUList{Agents: showAgents(s)}, nil
	})
}

// ReleaseGPU frees a GPU that an abandoned attempt still claims.
func (c *Control) ReleaseGPU(name string) error { return c.apply(scheduler.ReleaseGPU{Name: name}) }

// DisableGPU takes a GPU out of use.
func (c *Control) DisableGPU(name, reason string) error {
	if len(reason) > maxReason {
		return refusal.Invalid.Because("the reason is %d bytes long; shorten it to %d", len(reason), maxReason)
	}
	return c.apply(scheduler.DisableGPU{Name: name, Reason: reason})
}

// EnableGPU puts a GPU back in use.
func (c *Control) EnableGPU(name string) error { return c.apply(scheduler.EnableGPU{Name: name}) }

// Drain keeps new tasks off a host, and with evict moves those that it has.
func (c *Control) Drain(host string, evict bool) error {
	return c.apply(scheduler.Drain{Host: host, Evict: evict})
}

// Undrain lets a host take tasks again.
func (c *Control) Undrain(host string) error { return c.apply(scheduler.Undrain{Host: host}) }

// Pull starts pulling images on the agents that meet the request's constraints.
func (c *Control) Pull(who auth.Identity, request client.PullRequest) (client.Operation, error) {
	if len(request.Images) == 0 || len(request.Images) > maxImages {
		return client.Operation{}, refusal.Invalid.Because("give 1 to %d images, not %d", maxImages, len(request.Images))
	}
	if err := who.Check(auth.Administer); err != nil && request.Keep {
		return client.Operation{}, err
	}
	for _, image := range request.Images {
		if err := spec.CheckImage(image); err != nil {
			return client.Operation{}, refusal.Invalid.Because("%v", err)
		}
	}
	constraints, err := spec.ParseConstraints(request.Constraints)
	if err != nil {
		return client.Operation{}, refusal.Invalid.Because("%v", err)
	}
	for _, c := range constraints {
		if c.Value == "" || c.Operator == job.MaxPer || c.Operator == job.GroupBy {
			return client.Operation{}, refusal.Invalid.Because("%s spreads tasks, and selects no agent; use LIKE, UNLIKE or IS with a value", c.Operator)
		}
	}
	id := c.config.NewID()
	return c.start(id, scheduler.Pull{Operation: id, Images: request.Images, Constraints: constraints, Keep: request.Keep})
}

// Examine starts the tests of every agent. Given a job, it also runs that job's check on each free GPU.
func (c *Control) Examine(who auth.Identity, checked *job.Spec, full bool) (client.Operation, error) {
	if (checked != nil || full) && who.Role != auth.Admin {
		// Its check would run outside the sender's quota, and could fail on purpose to have a GPU quarantined.
		return client.Operation{}, refusal.Forbidden.Because("only an admin may run a check on every GPU, as doctor's --image, --job and --full do; " +
			"to check an image on one, submit a job: tfmesos run --image IMAGE --gpus 1 -- true")
	}
	command := scheduler.Examine{Operation: c.config.NewID(), Full: full}
	if checked != nil {
		// No command is run, no instance has to fit, and the check takes one GPU at a time.
		role := slices.MaxFunc(checked.Roles, func(a, b job.Role) int { return a.GPUs - b.GPUs })
		if role.Instances, role.GPUs = 0, min(role.GPUs, 1); role.Cmd == "" && len(role.Args) == 0 {
			role.Cmd = "true"
		}
		checked.Gang, checked.Roles = false, []job.Role{role}
		if _, err := c.admitNew(who, checked); err != nil {
			return client.Operation{}, err
		}
		command.Role = &checked.Roles[0]
	}
	return c.start(command.Operation, command)
}

func (c *Control) start(operationID string, command scheduler.Command) (client.Operation, error) {
	// Just after the server's start, an operation would find no agent.
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second)
	defer cancel()
	_ = c.engine.Await(ctx, func(s *scheduler.Scheduler) bool { return s.Connection().KnowsAgents }) // the command says if the master is away
	if err := c.apply(command); err != nil {
		return client.Operation{}, err
	}
	return c.Operation(operationID)
}

// Operation shows how far a pull or an examination has come.
func (c *Control) Operation(id string) (client.Operation, error) {
	return ask(c, func(s *scheduler.Scheduler) (client.Operation, error) {
		op, err := s.Operation(id)
		if err != nil {
			return client.Operation{}, err
		}
		return view.Operation(op), nil
	})
}

// Images lists those that agents are to keep.
func (c *Control) Images() (client.StandingList, error) {
	return ask(c, func(s *scheduler.Scheduler) (client.StandingList, error) { return view.Images(s.StandingImages()), nil })
}

// ForgetImage takes an image off that list.
func (c *Control) ForgetImage(name string) error { return c.apply(scheduler.ForgetImage{Name: name}) }

// AgentURLs returns the base of each known agent's API, by the agent's id.
func (c *Control) AgentURLs() (map[string]string, error) {
	return ask(c, func(s *scheduler.Scheduler) (map[string]string, error) { return s.AgentURLs(), nil })
}
