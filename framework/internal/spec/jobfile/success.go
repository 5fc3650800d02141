package jobfile

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const successExample = `["chief", "evaluator"]`

// readSuccess says whose success is the job's. Without roles, every instance has to succeed.
func readSuccess(v, written doc.Value, spec *job.Spec) {
	const all = "all"
	if v.Kind() == doc.List {
		spec.DecidingRoles = readDecidingRoles(v, written, spec)
		return
	}
	switch choice := v.Choice(usualSuccess(spec), job.ChiefRole, string(job.AllWorkers), all); {
	case !spec.Gang:
		if v.Is(job.ChiefRole) {
			v.Ignore("ignored; a job without roles succeeds when all its instances do")
		}
	case choice == all:
		for _, role := range spec.Roles {
			if role.Name != job.PSRole && !role.Helper {
				spec.DecidingRoles = append(spec.DecidingRoles, role.Name)
			}
		}
	case choice != job.ChiefRole:
		spec.Deciders = job.AllWorkers
	}
}

func usualSuccess(spec *job.Spec) string {
	if spec.Role(job.ChiefRole) != nil || spec.Role(job.MasterRole) != nil {
		return job.ChiefRole
	}
	return string(job.AllWorkers)
}

// readDecidingRoles passes over a role that is written with no instances.
func readDecidingRoles(v, written doc.Value, spec *job.Spec) (deciding []string) {
	if !spec.Gang && v.IsDefault() {
		return nil
	} else if !spec.Gang {
		v.Refuse("lists roles, and the job has none", "remove it; a job without roles succeeds when all its instances do")
		return nil
	}
	var names []string
	for _, role := range spec.Roles {
		names = append(names, role.Name)
	}
	named, all := false, written.ByKey()
	for _, item := range v.Items(successExample) {
		name, ok := item.Text()
		_, isWritten := all[name]
		switch role := spec.Role(name); {
		case !ok:
		case role == nil && isWritten:
			continue
		case role == nil:
			item.Refuse("the job has no role "+item.Describe(), doc.DidYouMean(name, names, "name one of tfmesos.roles"))
		case role.Helper, name == job.PSRole:
			item.Refuse("this role runs until the job ends, so it cannot decide when that is", "remove it from the list")
		case !slices.Contains(deciding, name):
			deciding = append(deciding, name)
		}
		named = true
	}
	if !named {
		v.Refuse("lists no role that has any instances", "write it like "+successExample)
	}
	return deciding
}
