// Package protocol contains the facts about Mesos's messages that several parts of
// the cluster need.
package protocol

import (
	"fmt"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// Version is the release of Mesos whose behaviour the cluster follows.
const Version = "1.12.0"

// Capable reports whether a framework declares a capability.
func Capable(info *mesos.FrameworkInfo, capability mesos.FrameworkInfo_Capability_Type) bool {
	return slices.ContainsFunc(info.Capabilities, func(c mesos.FrameworkInfo_Capability) bool { return c.Type == capability })
}

// Terminal reports whether a task in this state has ended for good.
func Terminal(state mesos.TaskState) bool {
	switch state {
	case mesos.TASK_FINISHED, mesos.TASK_FAILED, mesos.TASK_KILLED, mesos.TASK_ERROR,
		mesos.TASK_LOST, mesos.TASK_DROPPED, mesos.TASK_GONE, mesos.TASK_GONE_BY_OPERATOR:
		return true
	default:
		return false
	}
}

// Timestamp returns the current time in Mesos's form, seconds since the epoch.
func Timestamp() *float64 {
	return new(float64(time.Now().UnixMicro()) / 1e6)
}

// Errorf returns an error in Mesos's own words. Schedulers and users see such
// text in statuses and logs, so it keeps Mesos's capitals and punctuation.
func Errorf(format string, args ...any) error {
	return fmt.Errorf(format, args...)
}

// Unimplemented refuses a feature of Mesos that tfmesos does not use.
func Unimplemented(feature any) error {
	return Errorf("The embedded cluster does not implement %v", feature)
}
