package jobfile

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

// notForServices lists the defaults that would end a service, or make it none.
var notForServices = []string{"retries", "retryOn", "lostRetries", "timeout", "attemptTimeout", "idleTimeout", "roles", "sweep", "array"}

// inherited is what groups hand down to their jobs.
type inherited struct {
	// dependencies has the list of each group.
	dependencies [][]dependency
	// defaults is the innermost group, with the env and tfmesos of those around it. It is nil where none has either.
	defaults *doc.Value
}

func isGroup(v doc.Value) bool { return v.Has("apps") || v.Has("groups") || v.Has("pods") }

// group reads a group. Only the outermost may lack an id, as a server's list of apps does.
func (f *file) group(v doc.Value, parent string, outermost bool, from inherited) {
	group, ok := v.Fields(`{"id": "team", "apps": […]}`, doc.Hints{"name": "id", "jobs": "apps", "environment": "env"}.With("tfmesos", keys.Job...))
	if !ok {
		return
	}
	id := parent
	if group.Get("id").Given() || !outermost {
		if own, ok := readID(group, parent); ok {
			id = own
		}
	}
	f.groups = append(f.groups, id)
	from.dependencies = append(slices.Clip(from.dependencies), readDependencies(group.Get("dependencies"), id, ""))
	if env, extension := group.Get("env"), group.Get("tfmesos"); (env.Given() || extension.Given()) && f.countDefaults(v, from.defaults) {
		own := v.Missing().With(env.AsDefaults(), extension.AsDefaults())
		from.defaults = new(withDefaults(own, from.defaults))
	}
	for _, app := range group.Get("apps").Items("[" + Example + "]") {
		f.app(app, id, from)
	}
	for _, child := range group.Get("groups").Items(`[{"id": "team", "apps": […]}]`) {
		f.group(child, id, false, from)
	}
	if pods := group.Get("pods"); !pods.Empty() {
		f.refusePod(pods)
	}
	keys.IgnoredInGroup.Warn(group)
	group.Skip("version")
	keys.RefuseMisplaced(group, keys.App, "move it into each of the group's apps")
	group.Close()
}

// withDefaults completes the env and the tfmesos of an app or a group, key by key. A sweep and roles are each taken whole.
func withDefaults(v doc.Value, defaults *doc.Value) doc.Value {
	if defaults == nil {
		return v
	}
	own, base := v.Peek("tfmesos"), defaults.Peek("tfmesos")
	if own.Peek("restart").Is(string(job.RestartAlways)) && !slices.ContainsFunc([]string{"retries", "roles", "sweep", "array"}, own.Has) {
		base = base.Without(notForServices...)
	}
	extension := own.Over(base, 1)
	for _, key := range []string{"parameters", "ulimits"} {
		mine, merged := own.Peek(key), base.Peek(key)
		if mine.Kind() == doc.Object && merged.Kind() == doc.Object && mine.Len() <= sweep.MaxNames { // or else its reader refuses it
			for _, member := range mine.MembersAndNulls("") {
				merged = merged.Set(member.Key(), member.Node())
			}
			extension = extension.Set(key, merged.Node())
		}
	}
	for _, member := range []doc.Value{v.Peek("env").Over(defaults.Peek("env"), 1), extension} {
		if member.Given() {
			v = v.Set(member.Key(), member.Node())
		}
	}
	return v
}
