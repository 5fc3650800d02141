package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tfmesos/tfmesos/framework/internal/mesoshost"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// NoRuntimeFix says how to give a Docker engine a way to reach GPUs.
const NoRuntimeFix = "install the NVIDIA Container Toolkit, then run `sudo nvidia-ctk runtime configure --runtime=docker && sudo systemctl restart docker`"

const (
	attributeArch = "arch"
	// isolation is Mesos's default, what it needs to run images, and what it needs to hand out GPUs.
	isolation = "posix/cpu,posix/mem,posix/rlimits,docker/runtime,filesystem/linux,cgroups/devices,gpu/nvidia"
)

// Setup is what an operator wants of a new agent, beside what its host has.
type Setup struct {
	// Runtime, if not empty, is taken in place of the one that was discovered.
	Runtime Runtime
	// Resources and Attributes are added to those of the GPUs, in mesos-agent's syntax.
	Resources, Attributes string
	// Arch tells a scheduler which build of the executor to send.
	Arch string
	// Machine is the host's Mesos, Docker and cgroups, and Executor the absolute path of the executor on it.
	Machine  mesoshost.Host
	Executor string
	// AsVariables is set if the flags will be printed as variables.
	AsVariables bool
}

// Agent is how to start mesos-agent on a host.
type Agent struct {
	Host Host
	mesoshost.Plan
}

// Check says why the operator's resources and attributes cannot be added, if they cannot.
func (s Setup) Check() error {
	return cmp.Or(
		checkEntries("--resources", s.Resources, DefaultResource, "gpus"),
		checkEntries("--attributes", s.Attributes, AttributeIDs, AttributeRuntime, AttributeSimulated, attributeArch),
	)
}

func checkEntries(flag, list string, taken ...string) error {
	for _, entry := range entries(list) {
		name, value, _ := strings.Cut(entry, ":")
		name, _, _ = strings.Cut(name, "(") // cpus(role):4
		switch {
		case name == "" || value == "" || strings.ContainsAny(entry, `'"\`) || strings.ContainsFunc(entry, unicode.IsControl):
			return fmt.Errorf("%s has the entry %q; give NAME:VALUE pairs with ; between them, and no quotes", flag, entry)
		case slices.Contains(taken, strings.TrimSpace(name)):
			return fmt.Errorf("%s names %s, which is set from what this host has; leave it out", flag, name)
		}
	}
	return nil
}

func entries(list string) []string {
	var found []string
	for entry := range strings.SplitSeq(list, ";") {
		if entry = strings.TrimSpace(entry); entry != "" {
			found = append(found, entry)
		}
	}
	return found
}

// Agent returns the flags for a discovered host, or says what to fix first.
//
// Mesos does not recover an agent whose resources or attributes have changed, so
// they contain no driver version and no device path. It detects every resource that they leave out.
func (s Setup) Agent(found *tfmesospb.Discovery) (Agent, error) {
	if problem := found.GetGpuProblem(); problem != "" {
		return Agent{}, errors.New(problem)
	}
	a := Agent{Host: Describe(map[string]string{AttributeRuntime: string(s.Runtime)}, found)}
	if err := cmp.Or(a.checkGPUs(s, found), a.checkHealth(found)); err != nil {
		return Agent{}, err
	}
	count := len(a.Host.Devices)
	plan, err := s.Machine.Plan(mesoshost.Wants{
		Docker: a.wantsDocker(s, found.GetDocker()), Isolator: count > 0 && a.Host.Runtime == RuntimeMesos,
		GPUs: count > 0 && !slices.ContainsFunc(a.Host.Devices, Device.IsSlice), Executor: s.Executor, AsVariables: s.AsVariables,
	})
	if err != nil {
		return Agent{}, err
	}
	// Mesos's own containerizer runs system tasks and jobs with no image.
	if a.Docker = plan.Docker; a.Docker {
		a.AddFlag("containerizers", "docker,mesos")
	} else {
		a.AddFlag("containerizers", "mesos")
	}
	a.Flags, a.Notes = append(a.Flags, plan.Flags...), append(a.Notes, plan.Notes...)

	var resources, attributes []string
	if count > 0 {
		resources, attributes = []string{a.Host.resource()}, []string{AttributeRuntime + ":" + string(a.Host.Runtime)}
		if a.Host.Runtime == RuntimeMesos {
			resources = []string{"gpus:" + strconv.Itoa(count)}
			a.AddFlag("image_providers", "docker")
			a.AddFlag("isolation", isolation)
			a.AddFlag("nvidia_gpu_devices", indexes(count))
		}
		if a.Host.Simulated != "" {
			attributes = append(attributes, AttributeSimulated+":"+a.Host.Simulated)
		}
	}
	if resources = append(resources, entries(s.Resources)...); len(resources) > 0 {
		a.AddFlag("resources", strings.Join(resources, ";"))
	}
	attributes = append(append(attributes, attributeArch+":"+s.Arch), entries(s.Attributes)...)
	a.AddFlag("attributes", strings.Join(attributes, ";"))
	return a, nil
}

// checkGPUs checks that the host's GPUs can enter a container under its runtime.
func (a *Agent) checkGPUs(s Setup, found *tfmesospb.Discovery) error {
	h, docker := a.Host, found.GetDocker()
	switch {
	case len(found.GetGpus()) == 0:
		a.AddNote("found no GPU, so these are the flags of a CPU agent; if the host has one, install NVIDIA's driver and run this again")
	case h.Problem != "":
		return errors.New(h.Problem)
	case h.Simulated != "" && s.Runtime != "" && s.Runtime != h.Runtime:
		return fmt.Errorf("the runtime %s cannot pass simulated GPUs to a container: leave --runtime out", s.Runtime)
	case h.Simulated != "" && h.Runtime == RuntimeMesos:
		a.AddNote("these GPUs are simulated, and Mesos's isolator starts only where it finds NVIDIA's management library")
	case h.Simulated != "":
		a.AddNote("these GPUs are simulated")
	case h.Runtime == RuntimeMesos && slices.ContainsFunc(h.Devices, Device.IsSlice):
		return errors.New("the isolator of Mesos hands out whole GPUs, and this host has MIG slices: choose another --runtime")
	case h.Runtime == RuntimeMesos, slices.Contains(docker.GetGpuRuntimes(), string(h.Runtime)):
	case s.Runtime != "":
		a.AddNote("this host's Docker does not seem to support the runtime %s; check it with tfmesos doctor --image", s.Runtime)
	case docker.GetProblem() != "":
		return fmt.Errorf("cannot tell how GPUs enter a container on this host: %s", docker.GetProblem())
	default:
		return fmt.Errorf("this host's Docker has no way to give a container a GPU: %s; or use Mesos's isolator, with --runtime mesos", NoRuntimeFix)
	}
	return nil
}

// checkHealth keeps a faulty GPU in the declaration, so that the flags are still right once it is
// repaired. One that the driver has lost, along with its UUID, can only be left out.
func (a *Agent) checkHealth(found *tfmesospb.Discovery) error {
	h := &a.Host
	if problem := found.GetDocker().GetCdiProblem(); problem != "" && h.Runtime == RuntimeCDI {
		return errors.New(problem)
	}
	for _, d := range h.Devices {
		switch fault := h.Fault(d.ID); {
		case d.Missing && h.Runtime == RuntimeMesos:
			return fmt.Errorf("the isolator cannot start with the GPU at %s: %s", d.BusID, fault)
		case d.Missing:
			a.AddNote("the GPU at %s is left out, so run this again once it is back: %s", d.BusID, fault)
		case fault != "":
			a.AddNote("%s gets no task until it is repaired: %s", d.ID, fault)
		}
	}
	h.Devices = slices.DeleteFunc(slices.Clone(h.Devices), func(d Device) bool { return d.Missing })
	return nil
}

// wantsDocker tells an engine that is absent from one that is stopped or forbidden.
func (a *Agent) wantsDocker(s Setup, docker *tfmesospb.Docker) bool {
	switch {
	case docker.GetProblem() == "":
	case !s.Machine.Docker.NoClient:
		a.AddNote("the agent will not start unless it can reach Docker: %s", docker.GetProblem())
	default:
		a.AddNote("the Docker containerizer is left out, so jobs that need it cannot run here: %s", docker.GetProblem())
		return false
	}
	return true
}

func indexes(count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = strconv.Itoa(i)
	}
	return strings.Join(list, ",")
}

// resource declares the host's GPUs as a set.
func (h Host) resource() string {
	return DefaultResource + ":{" + strings.Join(IDs(h.Devices), ",") + "}"
}
