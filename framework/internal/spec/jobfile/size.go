package jobfile

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/keys"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

// A small file can stand for very large jobs, since roles, experiments and settings each repeat a part of it.
// What they repeat is counted before it is written out.

// size is an amount of a job's description.
type size struct{ values, bytes int }

var (
	maxCopies = size{values: 500_000, bytes: 16 << 20}
	// maxParameters lets a file have one sweep of the largest size, with an array's index.
	maxParameters = size{values: sweep.MaxExperiments * (sweep.MaxNames + 1), bytes: 64 << 20}
)

func (s *size) add(times int, other size) {
	s.values, s.bytes = s.values+times*other.values, s.bytes+times*other.bytes
}

func (s *size) addTexts(texts ...string) {
	s.values++
	for _, text := range texts {
		s.bytes += len(text)
	}
}

// within reports whether total is within limit. Otherwise it refuses the file at v, where what describes the total.
func (f *file) within(v doc.Value, total, limit size, what, fix string) bool {
	switch {
	case f.tooLarge:
		return false
	case total.values > limit.values:
		v.Refuse(fmt.Sprintf("%s more than %d values", what, limit.values), fix)
	case total.bytes > limit.bytes:
		v.Refuse(fmt.Sprintf("%s more than %d MiB", what, limit.bytes>>20), fix)
	default:
		return true
	}
	f.tooLarge = true
	return false
}

func (f *file) withinCopies(v doc.Value) bool {
	return f.within(v, f.copies, maxCopies, "written out for each role, with what groups, the config file and flags add, the file's jobs grow by",
		"give a role only what it needs, keep long lists of variables in a file, or split the jobs over several files")
}

// countDefaults counts what an app or a group will inherit from the groups around it. It reports whether that may be written out.
func (f *file) countDefaults(v doc.Value, defaults *doc.Value) bool {
	if defaults != nil {
		f.copies.add(1, size{defaults.Size(), defaults.Bytes()})
	}
	return f.withinCopies(v)
}

// countCopies counts what an app's roles will inherit, and what the settings will add to each. It reports whether the app may be read.
func (f *file) countCopies(app doc.Value) bool {
	var each size
	for _, volume := range f.Settings.Volumes {
		each.addTexts(volume.HostPath, volume.ContainerPath)
	}
	for _, p := range f.Settings.Parameters {
		each.addTexts(p.Key, p.Value)
	}
	each.bytes += len(f.Settings.Image) + len(f.Settings.DefaultImage)
	for name, value := range f.Overrides.Env {
		each.addTexts(name, value)
	}
	extension := app.Peek("tfmesos")
	roles := min(extension.Peek("roles").Len(), maxRoles)
	if roles > 0 {
		inherited := []doc.Value{app.Peek("env"), app.Peek("container"), app.Peek("labels"), extension.Peek("ulimits")}
		for _, key := range slices.Concat(inheritedFromApp...) {
			inherited = append(inherited, app.Peek(key))
		}
		for _, key := range keys.InheritedFromExtension {
			inherited = append(inherited, extension.Peek(key))
		}
		for _, v := range inherited {
			if v.Given() {
				each.add(1, size{v.Size(), v.Bytes()})
			}
		}
	}
	f.copies.add(max(roles, 1), each)
	return f.withinCopies(app)
}

// countParameters counts those of a job's runs, with the defaults that a set may take. It reports whether they may be written out.
func (f *file) countParameters(v doc.Value, plan sweep.Plan, runs int, defaults doc.Value, roles int, isSweep bool) bool {
	var total size
	given := map[string]int{} // by how many runs
	for _, factor := range plan {
		for _, set := range factor {
			for _, param := range set {
				total.add(runs/len(factor), size{1, len(param.Name) + len(param.Value)})
				given[param.Name] += runs / len(factor)
			}
		}
	}
	if !isSweep { // they become variables of each role
		f.copies.add(roles, total)
		return f.withinCopies(v)
	}
	for name, count := range given {
		if value := defaults.Peek(name); value.Given() {
			total.add(runs-count, size{1, value.Bytes()})
		}
	}
	f.parameters.add(1, total)
	return f.within(v, f.parameters, maxParameters, "the parameters of the file's experiments come to",
		`move those that do not vary to "env", or split the sweeps over several files`)
}
