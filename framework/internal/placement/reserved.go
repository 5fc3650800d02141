package placement

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Split divides an offer that holds reserved resources. It never changes.
type Split struct {
	// Roles are those of the reservations: the role to which the offer is made, or those above it.
	Roles                []string
	Reserved, Unreserved Resources
}

// refusedBy reports whether there is a reserved part that the role may not use.
func (s *Split) refusedBy(role *job.Role) bool {
	return s != nil && slices.ContainsFunc(s.Roles, func(name string) bool { return !role.Accepts(name) })
}

// usableBy returns the part of r that the role's acceptedResourceRoles allow.
func (r Resources) usableBy(role *job.Role) Resources {
	switch unreserved, refused := role.Accepts(job.Unreserved), r.Split.refusedBy(role); {
	case unreserved && refused:
		return r.Split.Unreserved
	case unreserved:
		return r
	case refused || r.Split == nil:
		return Resources{}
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
	return &Split{Roles: s.Roles, Reserved: s.Reserved.minus(reserved), Unreserved: s.Unreserved.minus(rest)}
}

// acceptsNote says, for a message about too little, that a role does not count all that is offered.
func acceptsNote(role *job.Role, offer *Offer) string {
	if role.Accepts(job.Unreserved) && !offer.Free.Split.refusedBy(role) {
		return ""
	}
	return fmt.Sprintf("; only resources of the acceptedResourceRoles %q count", role.ResourceRoles)
}
