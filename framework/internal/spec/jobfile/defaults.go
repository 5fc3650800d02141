package jobfile

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
)

// defaults are tfmesos.parameters: what {NAME} in args stands for, where no sweep or --set says.
type defaults []job.Param

// readDefaults refuses a parameter that is null, unless names gives it or the job is only being converted.
func (f *file) readDefaults(v doc.Value, roles []job.Role, names []string) defaults {
	if v.Len() > sweep.MaxNames {
		v.Refuse(fmt.Sprintf("there are %d parameters, and a job may have %d", v.Len(), sweep.MaxNames), "write those that do not vary into args")
		return nil
	}
	used := map[string]bool{}
	for _, role := range roles {
		for _, name := range placeholders(role.Args...) {
			used[name] = true
		}
	}
	var d defaults
	for _, member := range v.MembersAndNulls(`{"EPOCHS": 10, "INPUT": null}`) {
		switch name := member.Key(); {
		case name != job.ArrayIndex && !sweep.CheckName(member, name):
		case !used[name]:
			member.Ignore(fmt.Sprintf("ignored; args contains no {%s}", name))
		case member.Given():
			d = append(d, sweep.ReadParam(name, member))
		case !slices.Contains(names, name) && !f.Converting:
			member.Refuse("the parameter "+name+" has no value", fmt.Sprintf("give one with --set %s=VALUE, or several in a sweep", name))
		}
	}
	return d
}

// complete gives each set the parameters among names that it lacks, and returns those that are not among names.
func (d defaults) complete(sets [][]job.Param, names []string) (fixed []job.Param) {
	for _, param := range d {
		if !slices.Contains(names, param.Name) {
			fixed = append(fixed, param)
			continue
		}
		for i, set := range sets {
			if len(set) < len(names) && !slices.ContainsFunc(set, func(p job.Param) bool { return p.Name == param.Name }) {
				sets[i] = append(slices.Clip(set), param)
			}
		}
	}
	return fixed
}

// newTemplate records the args that the parameters are about to change. It returns nil if there are none.
func newTemplate(roles []job.Role, parameters []job.Param) *job.Template {
	t := &job.Template{Args: map[string][]string{}, Values: map[string]string{}}
	for i := 0; i < len(roles) && len(parameters) > 0; i++ {
		used := placeholders(roles[i].Args...)
		for _, param := range parameters {
			if _, found := slices.BinarySearch(used, param.Name); found {
				t.Args[roles[i].Name], t.Values[param.Name] = nil, param.Value
			}
		}
		if _, changes := t.Args[roles[i].Name]; changes {
			t.Args[roles[i].Name] = slices.Clone(roles[i].Args)
		}
	}
	if len(t.Values) == 0 {
		return nil
	}
	return t
}

// maxFilled bounds what parameters add to the args of one file's jobs, where each may stand many times.
const maxFilled = 16 << 20

// fillArgs replaces the placeholders of parameters that are the same in every run.
func (f *file) fillArgs(v doc.Value, roles []job.Role, parameters []job.Param) {
	values := map[string]string{}
	for _, param := range parameters {
		values["{"+param.Name+"}"] = param.Value
	}
	for _, role := range roles {
		for i := 0; i < len(role.Args) && len(values) > 0; i++ {
			role.Args[i] = placeholder.ReplaceAllStringFunc(role.Args[i], func(match string) string {
				value, ok := values[match]
				if f.filled += len(value); !ok || f.filled > maxFilled {
					return match
				}
				return value
			})
			task.CheckLength(v, role.Args[i])
		}
	}
	if f.filled > maxFilled {
		v.Refuse(fmt.Sprintf("the parameters add more than %d MiB to the file's args", maxFilled>>20), "pass the names of files in place of long values")
	}
}
