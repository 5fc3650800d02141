package decode

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/scalars"
)

var taskStates = map[mesos.TaskState]job.TaskState{
	mesos.TASK_STAGING:          job.TaskStaging,
	mesos.TASK_STARTING:         job.TaskStarting,
	mesos.TASK_RUNNING:          job.TaskRunning,
	mesos.TASK_KILLING:          job.TaskRunning,
	mesos.TASK_FINISHED:         job.TaskFinished,
	mesos.TASK_FAILED:           job.TaskFailed,
	mesos.TASK_ERROR:            job.TaskFailed,
	mesos.TASK_KILLED:           job.TaskKilled,
	mesos.TASK_DROPPED:          job.TaskLost,
	mesos.TASK_GONE:             job.TaskLost,
	mesos.TASK_GONE_BY_OPERATOR: job.TaskLost,
}

var imageDigest = regexp.MustCompile(`^([a-zA-Z0-9\[][\w.:/\[\]-]*@)?sha256:[0-9a-f]{64}$`)

// Status reads an update, from the executor or from Mesos in its place.
func Status(update mesos.TaskStatus) msg.Status {
	status := msg.Status{
		TaskID:  update.TaskID.Value,
		AgentID: update.GetAgentID().GetValue(),
		// After most LOST, UNREACHABLE or UNKNOWN the task may still be running.
		State: cmp.Or(taskStates[update.GetState()], job.TaskUnreachable),
	}
	if len(update.UUID) > 0 {
		status.UUID = update.UUID
	}

	var report tfmesospb.Report
	if proto.Unmarshal(update.Data, &report) == nil {
		status.Report, status.IsolatedGPUs = readListing(report.GetListing()), report.GetIsolatedGpus()
		status.Discovery, status.Progress, status.Ready = report.GetDiscovery(), report.GetPullProgress(), report.GetReady()
		status.ContainerIP, status.ExecutorPath, status.Usage = report.GetContainerIp(), report.GetExecutorPath(), readUsage(report.GetUsage())
		status.Stopping, status.Keeping = report.GetStopping(), report.GetKeeping()
		if digest := report.GetImageDigest(); imageDigest.MatchString(digest) { // a job can set the variable from which it is read
			status.ImageDigest = digest
		}
		if health := report.GetHealth(); health != nil {
			status.Healthy, status.HealthReason = &health.Healthy, health.Reason
		}
	}
	if update.GetState() == mesos.TASK_LOST && update.GetReason() == mesos.REASON_AGENT_REMOVED {
		// Even a partition-aware framework hears this of an agent that has shut down or been replaced.
		status.State = job.TaskLost
	}
	switch outcome := report.GetOutcome(); {
	case !status.State.Ended():
	case len(outcome.GetBusyGpus()) > 0:
		status.State, status.BusyGPUs = job.TaskQueued, outcome.GetBusyGpus()
	case outcome != nil:
		status.Outcome, status.NoOutputs = readOutcome(outcome), outcome.NoOutputs
		status.Outcome.Metrics, status.Logged = readMetrics(report.GetMetrics()), readMetrics(report.GetLogged())
		if cause.Code(outcome.Cause) == cause.GPUFaulty && outcome.ExitCode != nil {
			status.State = job.TaskLost // the command failed with its GPU, as it would with its host
		}
		if cause.Code(outcome.Cause).In(cause.DiskFull, cause.UploadNotFetched, cause.OutputsNotFetched, cause.SandboxClosed) && outcome.ExitCode == nil {
			status.State = job.TaskLost // the command never started, and another agent may do better
		}
	default:
		readEnd(&status, update)
	}
	return status
}

func readListing(listing *tfmesospb.Listing) *job.Report {
	if listing == nil {
		return nil
	}
	report := &job.Report{Source: listing.Source, Version: listing.Version, Nodes: listing.Nodes, Note: listing.Note}
	for _, d := range listing.Devices {
		report.Devices = append(report.Devices,
			job.Device{Name: d.Name, Type: d.Type, MemoryBytes: d.MemoryBytes, Description: d.Description})
	}
	return report
}

func readMetrics(messages []*tfmesospb.Metric) []job.Metric {
	var metrics []job.Metric
	for _, message := range messages[:min(len(messages), scalars.MaxCount)] {
		metric := job.Metric{Name: message.Name, Text: message.GetText()}
		if scalars.Spell(message.GetMin())+scalars.Spell(message.GetMax()) == "" {
			metric.Min, metric.Max = message.Min, message.Max
		}
		if value, ok := message.Value.(*tfmesospb.Metric_Number); ok {
			if math.IsNaN(value.Number) || math.IsInf(value.Number, 0) { // JSON could not store it
				metric.Text = fmt.Sprint(value.Number)
			} else {
				metric.Number = &value.Number
			}
		}
		metrics = append(metrics, metric)
	}
	return metrics
}

func readOutcome(message *tfmesospb.Outcome) job.Outcome {
	outcome := job.Outcome{Cause: cause.Code(message.Cause), Reason: message.Reason, Message: message.StderrTail, Signal: message.Signal}
	outcome.Relayed = job.LogSizes{Stdout: message.RelayedStdout, Stderr: message.RelayedStderr}
	outcome.Warnings, outcome.KeptDir = message.Warnings, message.KeptDir
	if message.ExitCode != nil {
		outcome.ExitCode = new(int(*message.ExitCode))
	}
	return outcome
}

// killedContainer matches the end of a container that did start. Mesos calls
// that a failed launch too, if it comes before its first docker inspect succeeds.
// Docker's own failures have the statuses 125 to 127, and a signal gives more.
var killedContainer = regexp.MustCompile(`Container (exited with status (129|1[3-9]\d)$|terminated with signal)`)

var cutShort = regexp.MustCompile(`^Failed to launch container: (discarded|Container destroyed (while|during))`)

// readEnd interprets an end that Mesos reports in place of the executor.
func readEnd(status *msg.Status, update mesos.TaskStatus) {
	said := clip(update.GetMessage(), MaxEvidence)
	explain := func(code cause.Code, reason string) {
		status.Outcome = job.Outcome{Cause: code, Reason: reason, Message: said}
	}

	// GetReason's zero value is a real reason, but none of those below.
	switch reason := update.GetReason(); {
	case reason == mesos.REASON_INVALID_OFFERS:
		status.State = job.TaskQueued
	case update.GetState() == mesos.TASK_ERROR:
		explain(cause.InvalidTask, "Mesos refused the task: "+FirstLine(said))
	case reason == mesos.REASON_EXECUTOR_REGISTRATION_TIMEOUT,
		// That timeout during a pull shows only as a launch that the agent discarded.
		reason == mesos.REASON_CONTAINER_LAUNCH_FAILED && cutShort.MatchString(said):
		status.State, status.Unexplained = job.TaskLost, true
		explain(cause.LaunchTimeout, "the task did not start within the agent's --executor_registration_timeout, "+
			"which includes fetching files and pulling the image; see whether tfmesos pull works there, or raise that flag")
	case reason == mesos.REASON_CONTAINER_LAUNCH_FAILED && !killedContainer.MatchString(said):
		status.State, status.Unexplained = job.TaskFailed, true
		explain(cause.LaunchFailed, FirstLine(said))
	case reason == mesos.REASON_CONTAINER_LAUNCH_FAILED,
		reason == mesos.REASON_EXECUTOR_TERMINATED && status.State != job.TaskKilled:
		status.State, status.Unexplained = job.TaskLost, true
		explain(cause.ExecutorDied, "the executor ended without reporting: it or its container was killed, or could not run")
	case status.State == job.TaskLost && reason == mesos.REASON_RECONCILIATION:
		explain(cause.Lost, "the task's agent no longer has it: it has restarted without it, or the launch never arrived")
	case status.State == job.TaskLost:
		explain(cause.Lost, "Mesos lost the task: "+FirstLine(said))
	default:
		status.Secondhand = status.UUID == nil &&
			(reason == mesos.REASON_RECONCILIATION || reason == mesos.REASON_AGENT_REREGISTERED)
		if status.State == job.TaskFailed {
			explain(cause.Unknown, "Mesos says that the task failed ("+FirstLine(said)+"); see its logs")
		}
	}
}

const (
	// MaxEvidence is the most bytes that are kept of what Mesos or a task's stderr says.
	MaxEvidence = 4096
	maxReason   = 600
)

// FirstLine returns as much of text as belongs in a reason.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return clip(line, maxReason)
}

func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Samples reads an executor's message. One that is unreadable has no samples, and the scheduler ignores it.
func Samples(message *api.Event_Message) msg.Sampled {
	event := msg.Sampled{TaskID: message.GetExecutorID().Value}
	var samples tfmesospb.Samples
	if proto.Unmarshal(message.GetData(), &samples) != nil {
		return event
	}
	for _, sample := range samples.Gpus {
		use := job.GPUUse{
			GPU: sample.Id, MemoryUsedMiB: sample.MemoryUsedMib, MemoryTotalMiB: sample.MemoryTotalMib,
			Idle: time.Duration(sample.IdleSeconds) * time.Second, Problem: FirstLine(sample.Problem),
		}
		if sample.Percent != nil {
			use.Percent = new(int(min(*sample.Percent, 100)))
		}
		event.Use = append(event.Use, use)
	}
	event.Usage, event.Logged = readUsage(samples.Usage), readMetrics(samples.Metrics)
	event.OutputsChanged = samples.OutputsChanged
	return event
}

func readUsage(usage *tfmesospb.GPUUsage) *job.GPUUsage {
	if usage == nil {
		return nil
	}
	return &job.GPUUsage{Used: usage.Used, Unknown: usage.Unknown, Warnings: usage.Warnings}
}
