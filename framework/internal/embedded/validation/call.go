// Package validation refuses the calls, frameworks and tasks that a Mesos
// master refuses, and those that need a feature which the cluster lacks. Its
// errors reach the scheduler, so they are in Mesos's words.
package validation

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/roles"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

const maxIDLength = 255

// ID checks an id that will name a directory.
func ID(id string) error {
	switch {
	case id == "":
		return protocol.Errorf("ID must not be empty")
	case len(id) > maxIDLength:
		return protocol.Errorf("ID must not be greater than %d characters", maxIDLength)
	case id == "." || id == "..":
		return protocol.Errorf("'%s' is disallowed", id)
	case strings.ContainsFunc(id, func(c rune) bool { return c < ' ' || c == 0x7f || c == '/' || c == '\\' }):
		return protocol.Errorf("'%s' contains invalid characters", id)
	}
	return nil
}

// UUID checks that raw is 16 bytes with a version that Mesos knows.
func UUID(raw []byte) error {
	if id, err := uuid.FromBytes(raw); err != nil || id.Version() < 1 || id.Version() > 5 {
		return protocol.Errorf("Not a valid UUID")
	}
	return nil
}

// Call checks the form of a scheduler's call. The principal is empty if the
// caller did not have to authenticate.
func Call(call *scheduler.Call, principal string) error {
	if call.Type == scheduler.Call_SUBSCRIBE {
		info := call.GetSubscribe().GetFrameworkInfo()
		switch {
		case info == nil:
			return protocol.Errorf("Expecting 'subscribe' to be present")
		case call.GetFrameworkID().GetValue() != info.GetID().GetValue():
			return protocol.Errorf("'framework_id' differs from 'subscribe.framework_info.id'")
		case principal != "" && info.Principal != nil && *info.Principal != principal:
			return protocol.Errorf("Authenticated principal '%s' does not match principal '%s' set in `FrameworkInfo`", principal, *info.Principal)
		}
		return nil
	}

	if call.FrameworkID == nil {
		return protocol.Errorf("Expecting 'framework_id' to be present")
	}
	missing := map[scheduler.Call_Type]bool{
		scheduler.Call_ACCEPT:      call.Accept == nil,
		scheduler.Call_DECLINE:     call.Decline == nil,
		scheduler.Call_KILL:        call.Kill == nil,
		scheduler.Call_SHUTDOWN:    call.Shutdown == nil,
		scheduler.Call_ACKNOWLEDGE: call.Acknowledge == nil,
		scheduler.Call_RECONCILE:   call.Reconcile == nil,
		scheduler.Call_MESSAGE:     call.Message == nil,
	}
	switch {
	case missing[call.Type]:
		return protocol.Errorf("Expecting '%s' to be present", strings.ToLower(call.Type.String()))
	case call.Type == scheduler.Call_ACKNOWLEDGE:
		return UUID(call.Acknowledge.UUID)
	case call.Type == scheduler.Call_ACCEPT && len(call.Accept.OfferIDs) != 1:
		return protocol.Unimplemented("an ACCEPT of several offers, or of none")
	case len(call.Revive.GetRoles())+len(call.Suppress.GetRoles()) > 0:
		return protocol.Unimplemented("reviving or suppressing single roles")
	}
	return nil
}

// Subscription checks what a framework says of itself.
func Subscription(s *scheduler.Call_Subscribe) error {
	info := s.FrameworkInfo
	if err := frameworkRoles(info); err != nil {
		return err
	}
	if id := info.GetID().GetValue(); id != "" {
		if err := ID(id); err != nil {
			return err
		}
	}
	if timeout := info.GetFailoverTimeout(); math.IsNaN(timeout) || math.Abs(timeout) >= time.Duration(math.MaxInt64).Seconds() {
		return protocol.Errorf("The framework failover_timeout (%v) is invalid", timeout)
	}
	switch {
	case !protocol.Capable(info, mesos.FrameworkInfo_Capability_PARTITION_AWARE):
		return protocol.Unimplemented("frameworks that are not PARTITION_AWARE")
	case len(info.OfferFilters)+len(s.SuppressedRoles) > 0:
		return protocol.Unimplemented("offer filters or suppressed roles")
	}
	return nil
}

func frameworkRoles(info *mesos.FrameworkInfo) error {
	if !protocol.Capable(info, mesos.FrameworkInfo_Capability_MULTI_ROLE) {
		if len(info.Roles) > 0 {
			return protocol.Errorf("'FrameworkInfo.roles' must not be set when the framework is not MULTI_ROLE capable")
		}
		return protocol.Unimplemented("frameworks that are not MULTI_ROLE")
	}
	if info.Role != nil {
		return protocol.Errorf("'FrameworkInfo.role' must not be set when the framework is MULTI_ROLE capable")
	}
	for i, role := range info.Roles {
		if slices.Contains(info.Roles[:i], role) {
			return protocol.Errorf("'FrameworkInfo.roles' contains duplicate items: { %s }", role)
		}
	}
	return prefix("'FrameworkInfo.roles' contains invalid role", roles.Validate(info.Roles...))
}

// prefix adds context to err, unless that is nil.
func prefix(context string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", context, err)
}
