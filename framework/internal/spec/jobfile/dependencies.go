package jobfile

import (
	"fmt"
	"path"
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
}

// readDependencies reads the list of the app or group owner. Marathon takes a relative
// id from owner itself, or for an app in a group from that group, which is then given.
func readDependencies(v doc.Value, owner, group string) []dependency {
	var list []dependency
	for _, item := range v.Items(`["/train"]`) {
		text, ok := item.Text()
		d := dependency{at: item, id: path.Join(path.Dir(owner), text), otherwise: path.Join(owner, text)}
		switch {
		case !ok, owner == "":
			continue
		case text == "", len(text) > maxIDLength, slices.ContainsFunc(strings.Split(text, "/"), badSegment):
			item.Refuse(item.Describe()+" is not a job's id", fmt.Sprintf("use one such as %q", Respell(text)))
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
		var ids []string
		for _, d := range slices.Concat(f.dependencies[i]...) {
			named := meaning[d.id]
			switch {
			case d.id == rootID:
				d.at.Refuse("names the root of all jobs, this one among them", `name one job or group, such as "/train"`)
				named = nil
			case named != nil:
			case meaning[d.otherwise] != nil:
				named = meaning[d.otherwise]
			default:
				named = []string{d.id}
			}
			ids, total = append(ids, named...), total+max(len(named), 1)
			if total > maxDependencies {
				root.Refuse(fmt.Sprintf("the jobs have more than %d dependencies in all", maxDependencies), "have them wait for one job that waits for the rest")
				return
			}
		}
		slices.Sort(ids)
		f.jobs[i].Dependencies = slices.Compact(ids)
		if f.jobs[i].AfterAny && len(ids) == 0 && !root.Refused() {
			f.places[i].Peek("tfmesos").Peek("after").Warn(`ignored, since the job has no "dependencies"`)
		}
		if n := len(f.jobs[i].Dependencies); n > maxInputs {
			f.places[i].Peek("dependencies").Refuse(fmt.Sprintf("the job has %d dependencies, and may have %d, since TFMESOS_INPUT_DIRS lists their folders", n, maxInputs),
				"make jobs that are alike one sweep, which is one dependency")
		}
	}
	if first, message := order.Cycle(f.jobs); message != "" {
		slices.Concat(f.dependencies[first]...)[0].at.Refuse(message, order.CycleFix)
	}
}
