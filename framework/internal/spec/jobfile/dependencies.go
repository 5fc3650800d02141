package jobfile

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/order"
)

const (
	// maxDependencies bounds those of a file's jobs together, since one on a group stands for many.
	maxDependencies = 100_000
	// maxInputs bounds those of one job, whose output folders must fit in one variable.
	maxInputs = 1000
)

// dependency is one item of a list of dependencies.
type dependency struct {
	at doc.Value
	// id is the job or group that it names. Otherwise is tried if the file has none with that id.
	id, otherwise string
	// run is the start of the id of a run that it names.
	run      string
	relative bool
}

var runID = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

// readDependencies reads the list of the app or group owner. Marathon takes a relative
// id from owner itself, or for an app in a group from that group, which is then given.
func readDependencies(v doc.Value, owner, group string) []dependency {
	var list []dependency
	for _, item := range v.Items(`["/train"]`) {
		text, ok := item.Text()
		text, run, pinned := strings.Cut(text, "@")
		d := dependency{at: item, run: run, relative: !path.IsAbs(text), id: path.Join(path.Dir(owner), text), otherwise: path.Join(owner, text)}
		switch {
		case !ok, owner == "":
			continue
		case text == "", len(text) > MaxIDLength, slices.ContainsFunc(strings.Split(text, "/"), badSegment):
			item.Refuse(item.Describe()+" is not a job's id", fmt.Sprintf("use one such as %q", Respell(text)))
			continue
		case pinned && !runID.MatchString(run):
			item.Refuse(item.Describe()+" does not end in a run's id", fmt.Sprintf("write it like %q, from tfmesos runs", text+"@82f05419e31a"))
			continue
		case path.IsAbs(text):
			d.id, d.otherwise = path.Clean(text), ""
		case group != "":
			d.id = path.Join(group, text)
		case strings.HasPrefix(text, ".."):
			// Only such a path is tried from the owner first. A bare name means a job beside the owner, since none can be inside it.
			d.id, d.otherwise = d.otherwise, d.id
		}
		list = append(list, d)
	}
	return list
}

// resolveDependencies gives each job the ids of the jobs that it waits for.
func (f *file) resolveDependencies(root doc.Value) {
	// meaning contains the jobs that each id in the file stands for.
	meaning := map[string][]string{}
	for _, id := range f.groups {
		meaning[id] = []string{}
	}
	for _, spec := range f.jobs {
		for id := spec.ID; len(id) > len(rootID); id = path.Dir(id) {
			if _, isJob := f.lines[id]; !isJob || id == spec.ID {
				meaning[id] = append(meaning[id], spec.ID)
			}
		}
	}
	total := 0
	for i := range f.jobs {
		runs := map[string]string{} // by job id
		for _, d := range slices.Concat(f.dependencies[i]...) {
			named, inFile := meaning[d.id], true
			switch {
			case d.id == rootID:
				d.at.Refuse("names the root of all jobs, this one among them", `name one job or group, such as "/train"`)
				named = nil
			case named != nil:
			case meaning[d.otherwise] != nil:
				named = meaning[d.otherwise]
			default:
				named, inFile = []string{d.id}, false
			}
			if d.run != "" && len(named) > 0 && named[0] != d.id && named[0] != d.otherwise {
				d.at.Refuse("names a run of a group, and each of its jobs has runs of its own", fmt.Sprintf("list them one by one, such as %q", named[0]+"@RUN"))
			}
			for _, id := range named {
				f.addDependency(runs, d, id, inFile)
			}
			if total += max(len(named), 1); total > maxDependencies {
				root.Refuse(fmt.Sprintf("the jobs have more than %d dependencies in all", maxDependencies), "have them wait for one job that waits for the rest")
				return
			}
		}
		f.jobs[i].Dependencies = slices.Sorted(maps.Keys(runs))
		if maps.DeleteFunc(runs, func(_, run string) bool { return run == "" }); len(runs) > 0 {
			f.jobs[i].Pinned = runs
		}
		if f.jobs[i].AfterAny && len(f.jobs[i].Dependencies) == 0 && !root.Refused() {
			f.places[i].Peek("tfmesos").Peek("after").Ignore(`ignored, since the job has no "dependencies"`)
		}
		if n := len(f.jobs[i].Dependencies); n > maxInputs {
			f.places[i].Peek("dependencies").Refuse(fmt.Sprintf("the job has %d dependencies, and may have %d, since TFMESOS_INPUT_DIRS lists their folders", n, maxInputs),
				"make jobs that are alike one sweep, which is one dependency")
		}
	}
}

// addDependency adds a job that d stands for to those in runs. A prefix moves it with the
// file's jobs if it is one of them or is named from their place, but not if d names its run.
func (f *file) addDependency(runs map[string]string, d dependency, id string, inFile bool) {
	if _, listed := slices.BinarySearch(f.Overrides.Prefixed, id); d.run == "" && (inFile || d.relative || listed) {
		id = f.prefixed(id)
	}
	if other, named := runs[id]; named && other != d.run {
		d.at.Refuse("the job already depends on another run of "+id, "keep one of the two")
	}
	runs[id] = d.run
}

// checkCycles follows addPrefix.
func (f *file) checkCycles() {
	if first, message := order.Cycle(f.jobs); message != "" {
		slices.Concat(f.dependencies[first]...)[0].at.Refuse(message, order.CycleFix)
	}
}
