package marathon

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/spec/doc"
)

const maxResourceRoles = 64

var mesosRole = regexp.MustCompile(`^[^-/\s\p{C}][^\s\p{C}]{0,254}$`)

// readResourceRoles reads acceptedResourceRoles. Which of them the scheduler has, only a server knows.
func readResourceRoles(v doc.Value) []string {
	var roles []string
	for _, item := range v.Items(`["*", "ml"]`) {
		name, ok := item.Text()
		switch name = strings.TrimSpace(name); {
		case !ok, name == "", slices.Contains(roles, name):
		case !mesosRole.MatchString(name):
			item.Refuse(item.Describe()+" cannot name a Mesos role", `give one role in each item, or "*" for unreserved resources`)
		case len(roles) == maxResourceRoles:
			item.Refuse("there are too many roles", `list only "*" and those that the scheduler was started with`)
			return roles
		default:
			roles = append(roles, name)
		}
	}
	return roles
}
