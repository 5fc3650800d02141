package task

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// gpuVariables tell a task which GPUs it has, so only the scheduler may set them.
var gpuVariables = []string{"NV_GPU", "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"}

var (
	// runtimeSetting matches what NVIDIA's container runtime reads before the task starts, and runtimeDevice those that would add devices.
	runtimeSetting = regexp.MustCompile(`^NVIDIA_(DRIVER_CAPABILITIES|DISABLE_REQUIRE|REQUIRE_\w+)$`)
	runtimeDevice  = regexp.MustCompile(`^NVIDIA_(MIG|IMEX)_\w+$`)
	// choosesGPUs matches an assignment in a shell or in Python, with its value up to the first variable.
	choosesGPUs = regexp.MustCompile(`\bCUDA_VISIBLE_DEVICES(?:=|["']\] *= *)["']?([\w,$-]*)`)
)

// dropsGPUVariable reports whether name is one of gpuVariables, and warns at v if so.
func dropsGPUVariable(v doc.Value, name string) bool {
	if !slices.Contains(gpuVariables, name) {
		return false
	}
	v.Warn("ignored; tfmesos sets " + name + ` to the GPUs that it gives the task, and "gpus" says how many`)
	return true
}

// checkGPUVariables sees to the others that concern GPUs, and to a command that sets its own. The role must be otherwise complete.
func checkGPUVariables(fields *doc.Fields, role *job.Role) {
	env := fields.Peek("env")
	if order := env.Peek("CUDA_DEVICE_ORDER"); order.Given() && !order.Is("PCI_BUS_ID") && role.GPUs > 0 {
		order.Warn("may be ignored; where tfmesos names the task's GPUs by number, it sets this to PCI_BUS_ID")
	}
	if role.Container != nil && role.GPUs > 0 {
		passToRuntime(env.ByKey(), role)
	}

	for key, texts := range map[string][]string{"cmd": {role.Cmd}, "args": role.Args} {
		for _, text := range texts {
			if !strings.Contains(text, "CUDA_VISIBLE_DEVICES") {
				continue
			}
			for _, match := range choosesGPUs.FindAllStringSubmatch(text, -1) {
				if effect := effectOfChoosing(match[1], role); effect != "" {
					fields.Peek(key).Warn(fmt.Sprintf(`sets CUDA_VISIBLE_DEVICES after the check of the task's GPUs, so %s; leave it as tfmesos sets it`, effect))
				}
			}
		}
	}
}

// passToRuntime makes parameters of the variables that NVIDIA's runtime reads, since env reaches only the command.
func passToRuntime(env map[string]doc.Value, role *job.Role) {
	c := role.Container
	for _, p := range c.Parameters {
		if name, _, _ := strings.Cut(p.Value, "="); p.Key == "env" && p.Value == name+"="+role.Env[name] {
			delete(env, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch value, isText := role.Env[name]; {
		case !isText, !strings.HasPrefix(name, "NVIDIA_"):
		case runtimeDevice.MatchString(name):
			env[name].Warn("NVIDIA's container runtime is not given this, since it would add devices that the task was not given")
		case !runtimeSetting.MatchString(name):
		case c.Mesos:
			env[name].Warn(`NVIDIA's container runtime is not given this in a container of the type MESOS; use the type "DOCKER"`)
		default:
			c.Parameters = append(c.Parameters, job.Parameter{Key: "env", Value: name + "=" + value})
		}
	}
}

// effectOfChoosing says what can go wrong if a command sets CUDA_VISIBLE_DEVICES to value, or returns "".
func effectOfChoosing(value string, role *job.Role) string {
	switch hides := value == "" || value == "-1"; {
	case strings.Contains(value, "$"), hides && role.GPUs == 0:
		return ""
	case hides:
		return "the program runs on the CPU"
	case role.Container == nil:
		return "the program may take another task's GPU"
	case role.GPUs == 0:
		return `the program still finds no GPU, since the job asks for none`
	}
	return "the program may miss GPUs that it was given, which are numbered from 0 in a container"
}
