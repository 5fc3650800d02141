package task

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	defaultCheckTimeout = 300
	pythonExample       = `["conda", "run", "-n", "tf", "python"]`
)

// TimeoutRange is that of a time limit.
var TimeoutRange = doc.Range{Max: 366 * day, Fix: `give seconds, or a duration such as "90m" or "48h"; 0 is no limit`}

var checkTimeoutRange = doc.Range{Min: 1, Max: day, Fix: `give seconds, such as 300, or a duration from "1s" to "24h"`}

// readExtension reads what the tfmesos key says of a role, whose GPUs and Container must be set.
// What it says of the container is returned, for completeContainer.
func readExtension(f *doc.Fields, role *job.Role, hasImage bool) (limits []job.Parameter, ngc bool) {
	role.Check = job.Check(f.Get("check").Choice(string(defaultCheck(role)), string(job.CheckEnforce), string(job.CheckReport), string(job.CheckOff)))
	role.Python, role.Interactive = readPython(f.Get("python")), f.Get("interactive").Bool(false)
	role.Requirements = readRequirements(f.Get("requirements"))
	role.CheckTimeoutSeconds = f.Get("checkTimeout").Seconds(defaultCheckTimeout, checkTimeoutRange)
	models, memory := readModels(f.Get("gpuModel")), readGPUMemory(f.Get("gpuMemory"))
	within := f.Get("requireGpuWithin").Seconds(0, TimeoutRange)
	if role.GPUs > 0 { // a role with none may have inherited these
		role.GPUModels, role.GPUMemoryMiB, role.RequireGPUWithinSeconds = models, memory, within
	}
	role.NumberGPUs = readVisibleDevices(f.Get("visibleDevices"), role, hasImage)
	size, ulimits := f.Get("shmSize"), f.Get("ulimits")
	if shm := readShmSize(size); usable(size, hasImage) {
		limits = shm
	}
	if own := readUlimits(ulimits); usable(ulimits, hasImage) {
		limits = append(limits, own...)
	}
	if asked := f.Get("ngc"); asked.Bool(isNGC(role)) {
		ngc = !asked.Given() || usable(asked, hasImage)
	}
	return limits, ngc
}

func defaultCheck(role *job.Role) job.Check {
	if role.GPUs > 0 {
		return job.CheckEnforce
	}
	return job.CheckReport
}

func isNGC(role *job.Role) bool { return strings.HasPrefix(role.Image(), "nvcr.io/") }

// readVisibleDevices reports whether the role's GPUs are named 0, 1, …, which they are only where no others can be seen.
func readVisibleDevices(v doc.Value, role *job.Role, hasImage bool) bool {
	const meaning = "so 0 could be another task's"
	if v.Choice("uuids", "uuids", "numbers") != "numbers" || role.GPUs == 0 {
		return false
	}
	if !hasImage {
		v.Refuse("a task without an image can reach every GPU of its machine, "+meaning, `name an image in container.docker.image, or use "uuids"`)
	} else if role.Container != nil && role.Container.Privileged {
		v.Refuse("a privileged container can reach every GPU of its machine, "+meaning, `remove "privileged", or use "uuids"`)
	}
	return true
}

// readPython reads a list of words, or one string that is split at spaces.
func readPython(v doc.Value) []string {
	if v.Kind() != doc.String {
		words := v.Words(pythonExample)
		if len(words) > 0 && words[0] == "" {
			v.Refuse("the first item names the program to run, and it is empty", "write it like "+pythonExample)
		}
		return words
	}
	line, _ := v.Text()
	if strings.ContainsAny(line, `"'\$&|;`) {
		v.Refuse(v.Describe()+" needs a shell, and none reads it", "write it as a list of words, like "+pythonExample)
	}
	words := strings.Fields(line)
	if len(words) == 0 {
		v.Refuse("is empty", "remove it, or write it like "+pythonExample)
	}
	return words
}

// readRequirements reads a path in the upload. An empty one lets a role do without its job's.
func readRequirements(v doc.Value) string {
	const fix = `name a pip requirements file in the folder of --upload, such as "requirements.txt"`
	if v.Given() && v.Kind() != doc.String {
		v.Refuse(v.Describe()+" is not a file's name", fix)
		return ""
	}
	switch name, _ := v.Text(); {
	case name != "" && !filepath.IsLocal(name):
		v.Refuse(v.Describe()+" is not a path within the upload", fix)
	case name != "":
		return path.Clean(name)
	}
	return ""
}
