package placement

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Split divides an offer that holds reserved resources. Mesos offers only those
// that are reserved for the scheduler's own role or one above it. It never changes.
type Split struct{ Reserved, Unreserved Resources }

// usableBy returns the part of r that the role's acceptedResourceRoles allow.
func (r Resources) usableBy(role *job.Role) Resources {
	switch {
	case role.Accepts == job.AnyResources, role.Accepts == job.UnreservedOnly && r.Split == nil:
		return r
	case r.Split == nil:
		return Resources{}
	case role.Accepts == job.UnreservedOnly:
		return r.Split.Unreserved
	}
	return r.Split.Reserved
}

// minus takes from the reserved part first, as a launch does, unless used keeps off it.
func (s *Split) minus(used Resources) *Split {
	if s == nil {
		return nil
	}
	reserved, rest := used, used
	if used.KeepsOffReserved {
		reserved = Resources{}
	}
	reserved.CPUs, reserved.Mem, reserved.Disk = min(reserved.CPUs, s.Reserved.CPUs), min(reserved.Mem, s.Reserved.Mem), min(reserved.Disk, s.Reserved.Disk)
	reserved.GPUCount = min(reserved.GPUCount, s.Reserved.GPUCount)
	rest.CPUs, rest.Mem, rest.Disk = used.CPUs-reserved.CPUs, used.Mem-reserved.Mem, used.Disk-reserved.Disk
	rest.GPUCount -= reserved.GPUCount
	return &Split{Reserved: s.Reserved.minus(reserved), Unreserved: s.Unreserved.minus(rest)}
}

// acceptsNote says, for a message about too little, that a role does not count all that is offered.
func acceptsNote(role *job.Role, offers []*Offer) string {
	switch {
	case role.Accepts == job.ReservedOnly:
		return "; acceptedResourceRoles counts only what is reserved for the scheduler's role"
	case role.Accepts == job.UnreservedOnly && slices.ContainsFunc(offers, func(o *Offer) bool { return o.Free.Split != nil }):
		return "; acceptedResourceRoles leaves out what is reserved for the scheduler's role"
	}
	return ""
}
