package submit

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// madeJob is the job file that init, run and tfrun make of their flags.
type madeJob struct {
	ID        string            `json:"id"`
	Cmd       string            `json:"cmd,omitempty"`
	Args      []string          `json:"args,omitempty"`
	CPUs      float64           `json:"cpus,omitzero"` // only if asked for, since thread pools follow it
	Mem       float64           `json:"mem"`
	GPUs      int               `json:"gpus"`
	Env       map[string]string `json:"env,omitempty"`
	Container *madeContainer    `json:"container,omitempty"`
	Ports     []madePort        `json:"portDefinitions,omitempty"`
	Extension struct {
		Roles        map[string]madeRole `json:"roles,omitempty"`
		Success      string              `json:"success,omitempty"`
		Requirements string              `json:"requirements,omitempty"`
		Timeout      string              `json:"timeout,omitempty"`
		Priority     int                 `json:"priority,omitempty"`
		Interactive  bool                `json:"interactive,omitempty"`
		// Only a dry run has these. Otherwise they travel as flags.
		Sweep       []validSet `json:"sweep,omitempty"`
		Array       int        `json:"array,omitempty"`
		MaxParallel int        `json:"maxParallel,omitempty"`
	} `json:"tfmesos,omitzero"`
}

type madeRole struct {
	Instances int      `json:"instances"`
	CPUs      *float64 `json:"cpus,omitempty"`
	Mem       *float64 `json:"mem,omitempty"`
	GPUs      *int     `json:"gpus,omitempty"`
}

type madePort struct {
	Name string `json:"name"`
}

type madeContainer struct {
	Type   string `json:"type,omitempty"`
	Docker struct {
		Image     string `json:"image,omitempty"`
		ForcePull bool   `json:"forcePullImage,omitempty"`
	} `json:"docker,omitzero"`
	Volumes []madeVolume `json:"volumes,omitempty"`
}

type madeVolume struct {
	HostPath      string `json:"hostPath"`
	ContainerPath string `json:"containerPath"`
	Mode          string `json:"mode"`
}

func newMadeJob(words []string) *madeJob {
	return &madeJob{ID: madeID(words), Env: map[string]string{"PYTHONUNBUFFERED": "1"}}
}

var notInID = regexp.MustCompile(`[^a-z0-9]+`)

// madeID names a job after its script, or else its program, with an ending that tells it from the next.
func madeID(words []string) string {
	name := ""
	for i, word := range strings.Fields(strings.Join(words, " ")) {
		script := slices.Contains([]string{".py", ".sh"}, path.Ext(word))
		if script || i == 0 {
			name = strings.TrimSuffix(path.Base(word), path.Ext(word))
		}
		if script {
			break
		}
	}
	name = notInID.ReplaceAllString(strings.ToLower(name), "-")
	name = cmp.Or(strings.Trim(name[:min(len(name), 40)], "-"), "run")
	return "/" + name + "-" + strings.ToLower(rand.Text()[:5])
}

// setGang gives the job those of the two roles that have tasks. If it has workers, it succeeds when they all have.
func (j *madeJob) setGang(workers int, ps madeRole) {
	j.Extension.Roles = map[string]madeRole{}
	if workers > 0 {
		j.Extension.Roles[job.DefaultRole], j.Extension.Success = madeRole{Instances: workers}, string(job.AllWorkers)
	}
	if ps.Instances > 0 {
		j.Extension.Roles[job.PSRole] = ps
	}
}

// withSweepFlags returns the job with what --sweep, --array, --set and --max-parallel have made of it when it was read.
func (j madeJob) withSweepFlags(read job.Spec) madeJob {
	if read.Sweep == nil {
		j.Args, j.Env = read.Roles[0].Args, read.Roles[0].Env
		return j
	}
	j.Extension.MaxParallel = read.Sweep.MaxParallel
	for _, set := range read.Sweep.Sets {
		index := 0
		if i := slices.IndexFunc(set, func(p job.Param) bool { return p.Name == job.ArrayIndex }); i >= 0 {
			index, _ = strconv.Atoi(set[i].Value)
			set, j.Extension.Array = slices.Concat(set[:i], set[i+1:]), max(j.Extension.Array, index+1)
		}
		if index == 0 {
			j.Extension.Sweep = append(j.Extension.Sweep, set)
		}
	}
	if !slices.ContainsFunc(j.Extension.Sweep, func(set validSet) bool { return len(set) > 0 }) {
		j.Extension.Sweep = nil
	}
	return j
}

func (j *madeJob) container() *madeContainer {
	if j.Container == nil {
		j.Container = &madeContainer{}
	}
	return j.Container
}

// addVolumes reads each HOST[:CONTAINER][:ro|rw]. A relative HOST starts at the working folder.
func (j *madeJob) addVolumes(volumes []string) (err error) {
	for _, text := range volumes {
		parts, mode := strings.Split(text, ":"), "RW"
		if last := strings.ToUpper(parts[len(parts)-1]); len(parts) > 1 && (last == "RO" || last == "RW") {
			parts, mode = parts[:len(parts)-1], last
		}
		if len(parts) > 2 || slices.Contains(parts, "") {
			return fmt.Errorf("--volume is %q; give HOST:CONTAINER, with :ro after it to forbid writing", text)
		}
		if !strings.HasPrefix(parts[0], "~") { // which the job's checks explain
			if parts[0], err = filepath.Abs(parts[0]); err != nil {
				return fmt.Errorf("--volume %q: %w", text, err)
			}
		}
		j.container().Volumes = append(j.container().Volumes, madeVolume{parts[0], parts[len(parts)-1], mode})
	}
	return nil
}

// encode refuses what JSON would alter or cannot express.
func (j *madeJob) encode(flags fieldFlags) ([]byte, error) {
	texts := map[string][]string{
		"args": j.Args, "cmd": {j.Cmd}, "env": slices.AppendSeq(slices.Collect(maps.Keys(j.Env)), maps.Values(j.Env)),
	}
	for field, list := range texts {
		if slices.ContainsFunc(list, func(text string) bool { return !utf8.ValidString(text) }) {
			return nil, fmt.Errorf("%s has bytes that are not UTF-8; put them in a file, and ship it with --upload", flags.of(field))
		}
	}
	numbers := map[string]*float64{"cpus": &j.CPUs, "mem": &j.Mem}
	for name, role := range j.Extension.Roles {
		numbers["tfmesos.roles."+name+".cpus"], numbers["tfmesos.roles."+name+".mem"] = role.CPUs, role.Mem
	}
	for field, number := range numbers {
		if number != nil && (math.IsNaN(*number) || math.IsInf(*number, 0)) {
			return nil, fmt.Errorf("%s is %v; give a number", flags.of(field), *number)
		}
	}
	return json.Marshal(j)
}

// madeName is what messages call a made job's file, until fieldFlags rewords them.
const madeName = "the command line"

// fieldFlags maps a field of a made job, with all that is under it, to the flag that set it.
type fieldFlags map[string]string

// of returns "" for a field that no flag set.
func (f fieldFlags) of(field string) string {
	for ; field != ""; field = field[:max(0, strings.LastIndexAny(field, ".["))] {
		if flag := f[field]; flag != "" {
			return flag
		}
	}
	return ""
}

var (
	placeInMadeJob = regexp.MustCompile(`(?m)^` + madeName + `(?::\d+)?: (?:([a-zA-Z]+(?:[.\[].*?)?): )?`)
	// fileWords turns advice about a file into advice about flags.
	fileWords = strings.NewReplacer(
		`set "gpus": 1 to get one`, "ask for 1", `, and "gpus" says how many`, "", `set "mem": `, "give ", `"fetch"`, "--upload",
		`"EPOCHS": "10"`, "EPOCHS=10", `"id": "train"`, "train",
		"the volume on line 1", "another volume", `remove "container"`, "leave out the volumes",
	)
)

// reword makes messages about the made file name the flags that the user gave.
func (f fieldFlags) reword(text string) string {
	if !placeInMadeJob.MatchString(text) {
		return text
	}
	return fileWords.Replace(placeInMadeJob.ReplaceAllStringFunc(text, func(place string) string {
		field := placeInMadeJob.FindStringSubmatch(place)[1]
		switch flag := f.of(field); {
		case field == "":
			return ""
		case flag == "":
			return field + ": "
		case strings.HasPrefix(field, "env."):
			return flag + " " + strings.TrimPrefix(field, "env.") + ": "
		default:
			return flag + ": "
		}
	}))
}
