package control

import (
	"context"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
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
func (c *Control) ReleaseGPU(who auth.Identity, name string) error {
	return c.applyToGPU(who, "release", name, "", scheduler.ReleaseGPU{Name: name})
}

// DisableGPU takes a GPU out of use.
func (c *Control) DisableGPU(who auth.Identity, name, reason string) error {
	if len(reason) > maxReason {
		return refusal.Invalid.Because("the reason is %d bytes long; shorten it to %d", len(reason), maxReason)
	}
	return c.applyToGPU(who, "disable", name, reason, scheduler.DisableGPU{Name: name, Reason: reason})
}

// EnableGPU puts a GPU back in use.
func (c *Control) EnableGPU(who auth.Identity, name string) error {
	return c.applyToGPU(who, "enable", name, "", scheduler.EnableGPU{Name: name})
}

// applyToGPU records the GPU under its whole name, however the operator has written it.
func (c *Control) applyToGPU(who auth.Identity, action, name, detail string, command scheduler.Command) error {
	return c.update(who, func(s *scheduler.Scheduler, now time.Time) ([]audit.Record, error) {
		whole, _ := s.GPUName(name) // the command meets the same error
		return []audit.Record{{Action: action, Kind: audit.GPU, Name: whole, Detail: detail}}, s.Apply(now, command)
	})
}

// Drain keeps new tasks off a host, and with evict moves those that it has.
func (c *Control) Drain(who auth.Identity, host string, evict bool) error {
	record := audit.Record{Action: "drain", Kind: audit.Host, Name: host}
	if !evict {
		record.Detail = "its tasks may finish"
	}
	return c.applyAs(who, scheduler.Drain{Host: host, Evict: evict}, record)
}

// Undrain lets a host take tasks again.
func (c *Control) Undrain(who auth.Identity, host string) error {
	return c.applyAs(who, scheduler.Undrain{Host: host}, audit.Record{Action: "undrain", Kind: audit.Host, Name: host})
}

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
	records := make([]audit.Record, len(request.Images))
	for i, image := range request.Images {
		if records[i] = (audit.Record{Action: "pull", Kind: audit.Image, Name: image}); request.Keep {
			records[i].Detail = "agents are to keep it"
		}
	}
	return c.start(who, id, scheduler.Pull{Operation: id, Images: request.Images, Constraints: constraints, Keep: request.Keep}, records...)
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
	record := audit.Record{Action: "doctor", Kind: audit.Cluster}
	if checked != nil || full {
		record.Detail = "with checks on every free GPU"
	}
	return c.start(who, command.Operation, command, record)
}

func (c *Control) start(who auth.Identity, operationID string, command scheduler.Command, records ...audit.Record) (client.Operation, error) {
	// Just after the server's start, an operation would find no agent.
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second)
	defer cancel()
	_ = c.engine.Await(ctx, func(s *scheduler.Scheduler) bool { return s.Connection().KnowsAgents }) // the command says if the master is away
	if err := c.applyAs(who, command, records...); err != nil {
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
func (c *Control) ForgetImage(who auth.Identity, name string) error {
	return c.applyAs(who, scheduler.ForgetImage{Name: name}, audit.Record{Action: "forget", Kind: audit.Image, Name: name})
}

// AgentURLs returns the base of each known agent's API, by the agent's id.
func (c *Control) AgentURLs() (map[string]string, error) {
	return ask(c, func(s *scheduler.Scheduler) (map[string]string, error) { return s.AgentURLs(), nil })
}
