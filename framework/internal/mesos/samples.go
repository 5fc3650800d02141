package mesos

import (
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// readSamples reads an executor's message. One that is unreadable has no samples, and the scheduler ignores it.
func readSamples(message *api.Event_Message) msg.Sampled {
	event := msg.Sampled{TaskID: message.GetExecutorID().Value}
	var samples tfmesospb.Samples
	if proto.Unmarshal(message.GetData(), &samples) != nil {
		return event
	}
	for _, sample := range samples.Gpus {
		use := job.GPUUse{
			GPU: sample.Id, MemoryUsedMiB: sample.MemoryUsedMib, MemoryTotalMiB: sample.MemoryTotalMib,
			Idle: time.Duration(sample.IdleSeconds) * time.Second, Problem: firstLine(sample.Problem),
		}
		if sample.Percent != nil {
			use.Percent = new(int(min(*sample.Percent, 100)))
		}
		event.Use = append(event.Use, use)
	}
	event.Usage = readUsage(samples.Usage)
	return event
}

func readUsage(usage *tfmesospb.GPUUsage) *job.GPUUsage {
	if usage == nil {
		return nil
	}
	return &job.GPUUsage{Used: usage.Used, Unknown: usage.Unknown, Warnings: usage.Warnings}
}
