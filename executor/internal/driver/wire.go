package driver

import (
	"time"

	mesos "github.com/mesos/mesos-go/api/v0/mesosproto"
	"google.golang.org/protobuf/encoding/protowire"
)

// runTask is the part of a RunTaskMessage that the executor needs.
type runTask struct{ task mesos.TaskInfo }

// Unmarshal decodes the task's name, ids and data, and keeps its other fields
// as they came. mesos-go's v0 types insist on fields that Mesos has since made
// optional, such as a reservation's principal, and would refuse a valid task.
func (m *runTask) Unmarshal(message []byte) error {
	const task, name, taskID, agentID, data = 4, 1, 2, 3, 6

	var needed, rest []byte
	fields, _ := protowire.ConsumeBytes(field(message, task, protowire.BytesType))
	for len(fields) > 0 {
		number, _, size := protowire.ConsumeField(fields)
		if size < 0 {
			return protowire.ParseError(size)
		}
		switch number {
		case name, taskID, agentID, data:
			needed = append(needed, fields[:size]...)
		default:
			rest = append(rest, fields[:size]...)
		}
		fields = fields[size:]
	}
	m.task.XXX_unrecognized = rest
	return m.task.Unmarshal(needed)
}

// graceOverride returns kill_policy.grace_period, or nil if the message has
// none. The field is newer than mesos-go's v0 types, which keep it undecoded.
func graceOverride(kill *mesos.KillTaskMessage) *time.Duration {
	const killPolicy, gracePeriod, nanoseconds = 3, 1, 1

	policy, _ := protowire.ConsumeBytes(field(kill.XXX_unrecognized, killPolicy, protowire.BytesType))
	period, _ := protowire.ConsumeBytes(field(policy, gracePeriod, protowire.BytesType))
	ns, n := protowire.ConsumeVarint(field(period, nanoseconds, protowire.VarintType))
	if n < 0 {
		return nil
	}
	return new(max(time.Duration(ns), 0))
}

// field returns the encoded value of a message's field, or nil.
func field(message []byte, number protowire.Number, kind protowire.Type) []byte {
	for len(message) > 0 {
		num, typ, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if num == number && typ == kind {
			_, _, tag := protowire.ConsumeTag(message)
			return message[tag:size]
		}
		message = message[size:]
	}
	return nil
}
