package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// A trace names no Go type and quotes no message, so a change that keeps behaviour keeps every trace.

// short cuts the UUIDs of simulated GPUs to the part that differs: the host's number and the card's.
func short(ids []string) string {
	return strings.ReplaceAll(fmt.Sprint(ids), "-0000-4000-8000-000000000000", "")
}

func describeSpec(spec *job.Spec) string {
	text := spec.ID + ":"
	for _, role := range spec.Roles {
		text += fmt.Sprintf(" %d × %s (%s, %d GPUs, image %q)", role.Instances, role.Name, role.Cmd, role.GPUs, role.Image())
	}
	return text + fmt.Sprintf(", restart %q × %d, lostRetries %d, timeout %d, priority %d, preemptible %t, owner %q, after %v, however they end %t",
		spec.Restart, spec.Retries, spec.LostRetries, spec.TimeoutSeconds, spec.Priority, spec.Preemptible, spec.Owner, spec.Dependencies, spec.AfterAny)
}

func describeSharing(config sharing.Config) string {
	text := fmt.Sprint("half-life ", config.HalfLife)
	describe := func(who string, limits sharing.Limits) {
		for _, resource := range []sharing.Resource{sharing.GPUs, sharing.CPUs, sharing.Mem} {
			if limit, limited := limits.Of(resource); limited {
				text += fmt.Sprintf(", %s %s %s", who, resource.Key(), limit)
			}
		}
	}
	describe("b", config.Users["b"].Limits)
	for _, team := range config.Teams {
		describe(fmt.Sprint(team.Members), team.Limits)
	}
	return text
}

func (s *server) traceEvent(event msg.Event) {
	if s.trace == nil {
		return
	}
	switch event := event.(type) {
	case msg.Tick:
	case msg.Agents:
		s.log("scheduler", "← a list of %d agents", len(event.Agents))
	case msg.Offers:
		for _, o := range event.Offers {
			s.log("scheduler", "← %s of %s: %s CPUs, GPUs %d %s", o.ID, o.Agent.ID, o.Free.CPUs, o.Free.GPUCount, short(o.Free.GPUItems))
		}
	case msg.Status:
		source := "its agent"
		if event.UUID == nil {
			source = "the master"
		}
		s.log("scheduler", "← %s is %s, says %s %s", event.TaskID, event.State, source, event.Outcome.Cause)
	case msg.Subscribed:
		s.log("scheduler", "← subscribed as %s", event.FrameworkID)
	case msg.Disconnected:
		s.log("scheduler", "← disconnected")
	case msg.FrameworkRemoved:
		s.log("scheduler", "← the framework is removed")
	case msg.Rescind:
		s.log("scheduler", "← %s is rescinded", event.OfferID)
	case msg.AgentRemoved:
		s.log("scheduler", "← %s is removed", event.AgentID)
	}
}

func (s *server) traceCall(call msg.Call) {
	if s.trace == nil {
		return
	}
	switch call := call.(type) {
	case msg.Accept:
		if len(call.Launches) == 0 {
			s.log("scheduler", "→ declines %s", call.OfferID)
		}
		for _, launch := range call.Launches {
			s.log("scheduler", "→ launches %s on %s %s", launch.TaskID, call.OfferID, short(gpu.IDs(launch.GPUs)))
		}
	case msg.Acknowledge:
		s.log("scheduler", "→ acknowledges %s", call.TaskID)
	case msg.Start:
		s.log("scheduler", "→ lets %s start", call.TaskID)
	case msg.Kill:
		s.log("scheduler", "→ kills %s", call.TaskID)
	case msg.Shutdown:
		s.log("scheduler", "→ shuts down %s", call.TaskID)
	case msg.Reconcile:
		s.log("scheduler", "→ reconciles %v", call.Tasks)
	case msg.Revive:
		s.log("scheduler", "→ revives")
	case msg.Suppress:
		s.log("scheduler", "→ suppresses")
	}
}

func (s *server) traceChanges(changes msg.Changes) {
	if s.trace == nil {
		return
	}
	// The order of the records within a commit means nothing.
	var lines []string
	for _, of := range changes.Tasks {
		text := fmt.Sprintf("%s of %s is %s after %d restarts", of.Task.Name(), of.Run.ID, of.Task.State, of.Task.Restarts)
		if last := of.Task.Last(); last != nil {
			text += fmt.Sprintf("; %s is %s %s, open: %t, counted: %t", last.ID, last.State, last.Cause, last.Open(), !last.Uncounted)
		}
		lines = append(lines, text)
	}
	for _, run := range changes.Runs {
		text := fmt.Sprintf("%s of %s is %s, stopping: %t", run.ID, run.Spec.ID, run.State(), run.Stopping())
		if run.Service != nil {
			text += fmt.Sprintf(", deployment: %s, up: %t", run.Service.Deployment.State, run.Service.Up)
		}
		lines = append(lines, text)
	}
	for _, line := range slices.Sorted(slices.Values(lines)) {
		s.log("store", "%s", line)
	}
}
