package job

import (
	"slices"
	"strings"
)

// Unreserved is the Mesos role of resources that are reserved for nobody.
const Unreserved = "*"

// Accepts says which resources of an offer a role may use.
type Accepts string

// The choices that acceptedResourceRoles comes down to, under a scheduler that has one Mesos role.
const (
	AnyResources   Accepts = ""
	UnreservedOnly Accepts = "unreserved"
	ReservedOnly   Accepts = "reserved"
)

// AcceptUnder sets Accepts for a scheduler that has the given Mesos role. It returns the ResourceRoles
// that Mesos never offers to such a scheduler. If that is all of them, the role takes what is unreserved, as in Marathon.
func (r *Role) AcceptUnder(mesosRole string) (foreign []string) {
	reserved := false
	for _, name := range r.ResourceRoles {
		switch {
		case name == Unreserved:
		case name == mesosRole, strings.HasPrefix(mesosRole, name+"/"):
			reserved = true
		default:
			foreign = append(foreign, name)
		}
	}
	switch {
	case len(r.ResourceRoles) == 0, reserved && slices.Contains(r.ResourceRoles, Unreserved):
		r.Accepts = AnyResources
	case reserved:
		r.Accepts = ReservedOnly
	default:
		r.Accepts = UnreservedOnly
	}
	return foreign
}
