package mesoshost

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// Recommended is the Mesos that works with the most hosts.
const Recommended = "clusterd 0.9.0"

// Wants is what an agent is meant to do.
type Wants struct {
	// Docker is set for the Docker containerizer, and Isolator for Mesos's gpu/nvidia isolator.
	Docker, Isolator bool
	// GPUs is set if the host has any, so that the isolator could be used.
	GPUs bool
	// Executor is the absolute path of tfmesos-executor.
	Executor string
	// AsVariables is set if the agent gets its flags as variables, as it does from the package's unit.
	AsVariables bool
}

// A Plan is how to start an agent that does what is wanted.
type Plan struct {
	// Docker is set if the agent gets the Docker containerizer.
	Docker bool
	Flags  []Flag
	// Notes are what the operator should know about the flags.
	Notes []string
}

// Flag is one of mesos-agent's flags. Its value contains no quote, backslash or line break.
type Flag struct{ Name, Value string }

// Plan returns the flags that this host calls for. If no flags would give a
// working agent, the error says why, and ends in the way out.
func (h Host) Plan(w Wants) (Plan, error) {
	p := Plan{Docker: w.Docker}
	if h.Mesos.Path == "" {
		h.Mesos = Mesos{Version: "1.11.0", Clusterd: true}
		p.AddNote("found no mesos-agent, so these flags are for %s; for another Mesos, name its program with --mesos-agent", Recommended)
	}
	if !h.Mesos.Version.atLeast(1, 9) {
		return Plan{}, fmt.Errorf("%s is older than 1.9, which tfmesos needs: install %s", h.Mesos, Recommended)
	}
	if err := cmp.Or(p.misplacedV2(h, w), p.docker(h, w), p.launcher(h, w)); err != nil {
		return Plan{}, err
	}
	// Mesos's support for systemd keeps executors in a slice of systemd's v1 hierarchy, and
	// the agent exits if it cannot. Beside v2, systemd does not follow that hierarchy.
	if !h.Systemd || !h.Cgroups.SystemdV1 || h.Cgroups.V2 != "" {
		p.AddFlag("systemd_enable_support", "false")
	}
	return p, nil
}

// misplacedV2 deals with cgroup v2 anywhere but at the root of the cgroups.
// A Mesos that knows v2 then exits, whatever its flags.
func (p *Plan) misplacedV2(h Host, w Wants) error {
	at := h.Cgroups.V2
	if at == "" || at == cgroupRoot || !h.Mesos.knowsV2() {
		return nil
	}
	if at == besideV1 && h.Unit && w.AsVariables {
		p.AddNote("%s does not start while it sees %s, so start it with the unit tfmesos-agent, which hides that mount", h.Mesos, at)
		return nil
	}
	way := fmt.Sprintf("run this command and the agent in a shell that lacks that mount: `unshare --mount --propagation=slave sh -c 'umount %s && exec bash'`", at)
	if at == besideV1 {
		way = "use --format env with the tfmesos package's unit tfmesos-agent, or " + way
	}
	return fmt.Errorf("%s does not start while cgroup v2 is mounted at %s: %s", h.Mesos, at, way)
}

// docker decides on the Docker containerizer.
func (p *Plan) docker(h Host, w Wants) error {
	switch {
	case !w.Docker:
		return nil
	case h.Cgroups.V1 || h.Mesos.dockerOnV2():
	case w.Isolator && h.Mesos.knowsV2():
		p.Docker = false
		p.AddNote("the Docker containerizer is left out, since %s needs cgroup v1 for it; only jobs with GPUs, of type MESOS or with no image can run here", h.Mesos)
		return nil
	default:
		ways := "install " + Recommended
		if w.GPUs && h.Mesos.knowsV2() && h.Cgroups.V2 == cgroupRoot {
			ways += ", or do without Docker by running `tfmesos agent-config --runtime mesos`"
		}
		return fmt.Errorf("%s runs Docker only on cgroup v1, which this host has not mounted: %s, or %s", h.Mesos, ways, bootWithV1)
	}

	switch {
	case h.Docker.NoClient:
		return errors.New("the agent runs containers with Docker's client, and there is no docker on PATH: install the client")
	case h.Docker.OldClient:
		return errors.New("this host's Docker engine refuses the docker on PATH as too old: install the client of the engine's own release")
	}
	// The executor puts back the fields of docker inspect that Mesos requires and later engines drop, and prepares each container.
	if err := CheckPath(w.Executor); err != nil {
		return fmt.Errorf("the agent must call Docker through the executor, but %w: install tfmesos under a plain path, such as /usr/local", err)
	}
	p.AddFlag("docker", w.Executor)
	if h.Docker.Socket != "" {
		p.AddFlag("docker_socket", h.Docker.Socket)
	}
	return nil
}

const bootWithV1 = "boot the host with the kernel parameter systemd.unified_cgroup_hierarchy=0"

// launcher chooses how Mesos's own containerizer starts processes. Only the isolator needs the default, linux.
func (p *Plan) launcher(h Host, w Wants) error {
	switch c := h.Cgroups; {
	case c.V1 && (w.Isolator || !h.Mesos.knowsV2()):
	case !w.Isolator:
		// A Mesos that knows v2 crashes with the default unless it has a cgroups isolator, even on v1.
		p.AddFlag("launcher", "posix")
	case !h.Mesos.knowsV2():
		return fmt.Errorf("the isolator of %s needs cgroup v1, which this host has not mounted: install %s, or %s", h.Mesos, Recommended, bootWithV1)
	case c.V2 == "":
		return fmt.Errorf("the isolator of %s needs cgroups, and this host has none mounted: run `mount -t cgroup2 cgroup2 %s`", h.Mesos, cgroupRoot)
	default:
		// Only this flag makes the agent create its cgroup. The isolator needs no controller in it.
		p.AddFlag("agent_subsystems", "")
	}
	return nil
}

// dockerOnV2 reports whether the Docker containerizer starts without cgroup v1.
func (m Mesos) dockerOnV2() bool { return m.Clusterd && !m.Early }

// knowsV2 reports whether Mesos's own containerizer can use cgroup v2.
func (m Mesos) knowsV2() bool { return m.dockerOnV2() || m.Version.atLeast(1, 12) }

// AddFlag appends a flag.
func (p *Plan) AddFlag(name, value string) { p.Flags = append(p.Flags, Flag{name, value}) }

// AddNote appends a formatted note.
func (p *Plan) AddNote(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// CheckPath says why a path cannot be in the flags docker and docker_socket,
// which Mesos passes to a shell without quotes.
func CheckPath(path string) error {
	for _, r := range path {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-+@~,:=", r) {
			return fmt.Errorf("the path %q contains %q, which Mesos does not quote", path, r)
		}
	}
	return nil
}
