package job

import (
	"slices"
	"strings"
)

// Unreserved is the Mesos role of resources that are reserved for nobody.
const Unreserved = "*"

// Accepts reports whether the role's tasks may use resources that are reserved for a Mesos role, or Unreserved.
func (r *Role) Accepts(mesosRole string) bool {
	return len(r.ResourceRoles) == 0 || slices.Contains(r.ResourceRoles, mesosRole)
}

// DropForeignRoles removes and returns the ResourceRoles whose resources Mesos never offers to a scheduler
// with the given roles. If that is all of them, the role takes what is unreserved, as in Marathon.
func (r *Role) DropForeignRoles(own []string) (foreign []string) {
	var kept []string
	for _, name := range r.ResourceRoles {
		if name == Unreserved || slices.ContainsFunc(own, func(role string) bool { return strings.HasPrefix(role+"/", name+"/") }) {
			kept = append(kept, name)
		} else {
			foreign = append(foreign, name)
		}
	}
	if r.ResourceRoles = kept; len(kept) == 0 && len(foreign) > 0 {
		r.ResourceRoles = []string{Unreserved}
	}
	return foreign
}
