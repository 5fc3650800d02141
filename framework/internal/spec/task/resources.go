package task

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	defaultCPUs = 1
	defaultMem  = 128
	// importMem is about the least memory, in MiB, in which TensorFlow imports.
	importMem = 512
)

// The upper bounds are beyond any one machine. They catch a wrong unit, such as bytes for MiB.
var (
	cpusRange      = doc.Range{Min: 0.001, Max: 4096, Fix: "give the CPU cores for each task, such as 4 or 0.5"}
	memRange       = doc.Range{Max: 1 << 26, Fix: "give the memory for each task in MiB, such as 8192 for 8 GiB"}
	diskRange      = doc.Range{Max: 1 << 30, Fix: "give the disk space for each task in MiB, such as 10240 for 10 GiB"}
	gpusRange      = doc.Range{Max: 1024, Fix: "give the number of GPUs for each task, such as 1 or 2: tasks never share a GPU"}
	instancesRange = doc.Range{Max: job.MaxInstances, Fix: "give the number of copies to run, such as 1"}
)

// readResources fills in how many tasks role has and how large they are. Its Container must be set.
func readResources(app *doc.Fields, role *job.Role) {
	instances, cpus, mem, gpus := app.Get("instances"), app.Get("cpus"), app.Get("mem"), app.Get("gpus")
	role.Instances = instances.Int(1, instancesRange)
	role.CPUs = cpus.Float(defaultCPUs, cpusRange)
	if cpus.Given() {
		role.Threads = int(math.Ceil(role.CPUs))
	}
	role.Mem = mem.Float(defaultMem, memRange)
	role.Disk = app.Get("disk").Float(0, diskRange)
	role.GPUs = gpus.Int(0, gpusRange)

	if gpus.IsNull() { // as YAML reads a template's unset variable
		gpus.Warn("has no value, so the task gets no GPU; give a number")
	}
	if role.Instances == 0 {
		instances.Warn("is 0, so the job is accepted but runs nothing")
	}
	if role.GPUs > 0 && role.Mem < importMem {
		amount := fmt.Sprintf("the default of %d MiB", defaultMem)
		if mem.Given() {
			amount = fmt.Sprintf("%g MiB", role.Mem)
		}
		// A value that was refused has its message already.
		if n, ok := mem.AsNumber(); !mem.Given() || ok && n == role.Mem {
			mem.Warn(fmt.Sprintf(`%s is too little to import TensorFlow, which takes about %d MiB, so a task that uses it will be killed; set "mem": 4096 or more`,
				amount, importMem))
		}
	}
}

// HasGPUs reports whether any of the roles asks for one.
func HasGPUs(roles []job.Role) bool {
	return slices.ContainsFunc(roles, func(role job.Role) bool { return role.GPUs > 0 })
}

// WarnOfGPUKeys is for a job or a role that asks for no GPU.
func WarnOfGPUKeys(object doc.Value) {
	for _, key := range []string{"gpuModel", "gpuMemory", "requireGpuWithin", "visibleDevices"} {
		if v := object.Peek(key); !v.Empty() {
			v.Ignore(`ignored, since the task gets no GPU; set "gpus": 1 to get one`)
		}
	}
}

// WarnOfNoGPUs is for a job that asks for no GPU. It warns of the keys and images that suggest it meant to.
func WarnOfNoGPUs(gpus doc.Value, extension *doc.Fields, roles []job.Role) {
	WarnOfGPUKeys(extension.Value)
	if gpus.Given() && !gpus.Is("0") {
		return
	}
	for _, role := range roles {
		if IsGPUImage(role.Image()) {
			gpus.Warn(fmt.Sprintf(`the image %s is made for GPUs, but the job asks for none and will see none; set "gpus": 1 to get one`,
				diag.Quote(role.Image())))
		}
	}
}

var (
	gpuWord   = regexp.MustCompile(`(^|[/:._-])(cuda|gpu)([^a-z]|$)`)
	noGPUWord = regexp.MustCompile(`[/:._-](no|non|without)[_-](cuda|gpu)`)
)

// IsGPUImage reports whether a name says that its image is made for GPUs.
func IsGPUImage(image string) bool {
	if registry, rest, ok := strings.Cut(image, "/"); ok && strings.ContainsAny(registry, ".:") {
		image = rest
	}
	image = strings.ToLower(image)
	return gpuWord.MatchString(image) && !noGPUWord.MatchString(image)
}

// The length is not in the pattern, where a counted class of Unicode would cost every start 10 MB.
const maxResourceRoles, maxRoleLength = 64, 255

var mesosRole = regexp.MustCompile(`^[^-/\s\p{C}][^\s\p{C}]*$`)

// readResourceRoles reads acceptedResourceRoles. Which of them the scheduler has, only a server knows.
func readResourceRoles(v doc.Value) []string {
	var roles []string
	for _, item := range v.Items(`["*", "ml"]`) {
		name, ok := item.Text()
		switch name = strings.TrimSpace(name); {
		case !ok, slices.Contains(roles, name):
		case !mesosRole.MatchString(name) || utf8.RuneCountInString(name) > maxRoleLength:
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
