package jobfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

var (
	// placeholder also matches the shell's ${NAME}, which is none.
	placeholder = regexp.MustCompile(`\$?\{(\w+)\}`)
	// gangNames are the variables and placeholders that only a gang has.
	gangNames = append([]string{
		"MASTER_ADDR", "MASTER_PORT", "RANK", "NODE_RANK", "WORLD_SIZE",
		"PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_NODE_RANK", "PET_NNODES",
	}, gangPlaceholders...)
	gangPlaceholders = []string{"ps_hosts", "worker_hosts", "job_name", "task_index"}
)

// checkUse checks how a job's commands take up the parameters.
func (f *file) checkUse(app doc.Value, spec *job.Spec, names []string, sets [][]job.Param) {
	v, defaults := app.Peek("tfmesos").Peek("sweep"), app.Peek("tfmesos").Peek("parameters")
	for _, name := range names {
		if spec.Gang && slices.Contains(gangNames, name) {
			v.Refuse("in a job with roles, tfmesos sets "+name, fmt.Sprintf("give the parameter another name, such as %q", "MY_"+name))
		}
	}
	var declared []string
	if defaults.Kind() == doc.Object && defaults.Len() <= sweep.MaxNames {
		for _, member := range defaults.MembersAndNulls("") {
			declared = append(declared, member.Key())
		}
	}
	inArgs := map[string]bool{}
	for _, role := range spec.Roles {
		f.checkOutsideArgs(app, spec, &role, names, declared)
		args := placeOf(app, role.Name, "args")
		for _, name := range placeholders(role.Args...) {
			if slices.Contains(names, name) {
				inArgs[name] = true
			} else if !slices.Contains(declared, name) {
				f.checkStrayPlaceholder(args, name, names, spec.Gang)
			}
		}
	}
	for _, name := range names {
		if !inArgs[name] {
			warnIfMisspelt(name, names, defaults)
			continue
		}
		lacks := func(set []job.Param) bool {
			return !slices.ContainsFunc(set, func(p job.Param) bool { return p.Name == name })
		}
		if i := slices.IndexFunc(sets, lacks); i >= 0 {
			v.Refuse(fmt.Sprintf("args contains {%s}, and parameter set %d of %d has no %s", name, i+1, len(sets), name), "give it in every set")
		}
	}
}

// placeOf returns where a role's key was written: in the role, or else in its app.
func placeOf(app doc.Value, role, key string) doc.Value {
	if own := app.Peek("tfmesos").Peek("roles").Peek(role); own.Has(key) {
		return own.Peek(key)
	}
	if key == "fetch" && !app.Has(key) {
		key = "uris"
	}
	return app.Peek(key)
}

// checkOutsideArgs refuses a parameter's placeholder where nothing replaces it, since every run would get the same text.
func (f *file) checkOutsideArgs(app doc.Value, spec *job.Spec, role *job.Role, names, declared []string) {
	cmd := placeOf(app, role.Name, "cmd")
	for _, name := range placeholders(role.Cmd) {
		switch {
		case slices.Contains(names, name):
			cmd.Refuse(fmt.Sprintf("contains {%s}, which is replaced only in args", name), fmt.Sprintf(`write "$%s"`, name))
		case slices.Contains(declared, name):
			cmd.Refuse(fmt.Sprintf("contains {%s}, which is replaced only in args", name), fmt.Sprintf(`use "args", or give %s under "env" and write "$%[1]s"`, name))
		default:
			f.checkStrayPlaceholder(cmd, name, names, spec.Gang)
		}
	}
	if len(names) == 0 {
		return
	}
	texts := map[string][]string{"env": slices.Collect(maps.Values(role.Env))}
	for _, fetch := range role.Fetch {
		texts["fetch"] = append(texts["fetch"], fetch.URI, fetch.DestPath)
	}
	for _, constraint := range role.Constraints {
		texts["constraints"] = append(texts["constraints"], constraint.Value)
	}
	if c := role.Container; c != nil {
		for _, volume := range c.Volumes {
			texts["container"] = append(texts["container"], volume.HostPath, volume.ContainerPath)
		}
		for _, p := range c.Parameters {
			if p.Key != "env" {
				texts["container"] = append(texts["container"], p.Value)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		v := placeOf(app, role.Name, key)
		for _, name := range placeholders(texts[key]...) {
			if slices.Contains(names, name) {
				v.Refuse(fmt.Sprintf("contains {%s}, which is replaced only in args", name),
					fmt.Sprintf(`make the whole value a parameter, or build it in "cmd" from "$%s"`, name))
			}
		}
	}
}

// checkStrayPlaceholder looks at a {name} that is no parameter, and so stays as it is.
func (f *file) checkStrayPlaceholder(v doc.Value, name string, names []string, gang bool) {
	const maxCompared = 1_000_000
	if f.compared += len(names); f.compared > maxCompared {
		return // text with so many is not the user's own
	}
	key, contains, meant := v.Key(), "contains "+diag.Quote("{"+name+"}"), doc.Closest(name, names)
	written := "{" + meant + "}"
	if key == "cmd" {
		written = "$" + meant
	}
	switch {
	case slices.Contains(gangPlaceholders, name):
		if !gang {
			v.Warn(contains + ", which is replaced only in a job with roles; a task's number is also in $TFMESOS_TASK_INDEX")
		}
	case key == "args" && strings.EqualFold(name, meant):
		v.Refuse(contains+", which is no parameter, so every run would get that text", "did you mean "+written+"?")
	case meant != "" && len(name) > 1:
		v.Warn(contains + ", which is no parameter and stays as it is; did you mean " + written + "?")
	}
}

// warnIfMisspelt is for a name that args does not use. It still becomes a variable, so the job would run with a default unnoticed.
func warnIfMisspelt(name string, names []string, defaults doc.Value) {
	if defaults.Kind() != doc.Object || defaults.Len() > sweep.MaxNames || len(name) < 2 || defaults.Has(name) {
		return
	}
	for _, member := range defaults.Members("") {
		if !slices.Contains(names, member.Key()) && doc.Closest(name, []string{member.Key()}) != "" {
			member.Warn(fmt.Sprintf("keeps this value, since %s is no parameter and only sets a variable; did you mean %s?", name, member.Key()))
		}
	}
}

// placeholders returns each name once, in order.
func placeholders(texts ...string) []string {
	names := map[string]bool{}
	for _, text := range texts {
		for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
			if match[0][0] != '$' {
				names[match[1]] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}
