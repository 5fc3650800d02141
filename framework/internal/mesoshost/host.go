// Package mesoshost finds out which Mesos, Docker and cgroups this host has, and
// which flags its mesos-agent needs because of them.
package mesoshost

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// DefaultSocket is where an agent looks for Docker unless it is told otherwise.
const DefaultSocket = "/var/run/docker.sock"

const (
	cgroupRoot = "/sys/fs/cgroup"
	// besideV1 is where systemd mounts cgroup v2 on a host that uses v1.
	besideV1 = cgroupRoot + "/unified"
	// askTimeout bounds each program that is asked about itself.
	askTimeout = 20 * time.Second
)

// Host is what decides whether an agent starts on a machine, and runs containers there.
type Host struct {
	Mesos   Mesos
	Docker  Docker
	Cgroups Cgroups
	// Systemd is set if systemd is the init system.
	Systemd bool
	// Unit is set if the package's unit, tfmesos-agent.service, is installed.
	Unit bool
}

// Mesos is an installed mesos-agent. The zero value means that none is installed.
type Mesos struct {
	Path    string
	Version Version
	// Clusterd is set for the maintained fork. Each of its releases gives its version as 1.11.0.
	Clusterd bool
	// Early is set for clusterd 0.5.0 or earlier, which uses cgroup v2 only in part.
	Early bool
}

// Docker is the engine as Docker's client sees it, since Mesos reaches it through that client.
type Docker struct {
	// Socket is empty for the default one.
	Socket string
	// Version is the engine's. It is empty if the engine did not answer.
	Version Version
	// NoClient is set if there is no docker on PATH.
	NoClient bool
	// OldClient is set if the engine has dropped every API version that the client speaks.
	OldClient bool
}

// Cgroups says what is mounted.
type Cgroups struct {
	// V1 is set if v1's cpu controller is mounted, and SystemdV1 if systemd's own v1 hierarchy is.
	V1, SystemdV1 bool
	// V2 is where v2 is mounted, if it is. Mesos looks only at the first such mount.
	V2 string
}

// A Version is numbers with dots between them, which any text may follow.
type Version string

func (v Version) atLeast(major, minor int) bool {
	var has [2]int
	_, _ = fmt.Sscanf(string(v), "%d.%d", &has[0], &has[1]) // a missing number stays 0
	return slices.Compare(has[:], []int{major, minor}) >= 0
}

// Look examines this host. An empty agent stands for the installed mesos-agent, if there is one,
// and an empty dockerSocket for the default engine. It fails only if that mesos-agent does not run.
func Look(ctx context.Context, agent, dockerSocket string) (h Host, err error) {
	if agent = cmp.Or(agent, installedAgent()); agent != "" {
		if h.Mesos, err = askMesos(ctx, agent); err != nil {
			return Host{}, err
		}
	}
	h.Docker = askDocker(ctx, dockerSocket)
	mounts, _ := os.ReadFile("/proc/self/mounts") // a host with no /proc has no cgroups
	h.Cgroups = parseMounts(string(mounts))
	h.Systemd = exists("/run/systemd/system")
	h.Unit = h.Systemd && (exists("/lib/systemd/system/tfmesos-agent.service") || exists("/etc/systemd/system/tfmesos-agent.service"))
	return h, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// installedAgent also looks in the folders that only root has on PATH.
func installedAgent() string {
	for _, name := range []string{"mesos-agent", "/usr/local/sbin/mesos-agent", "/usr/sbin/mesos-agent"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

var mesosVersion = regexp.MustCompile(`(?m)^mesos (\d+\.\d+\S*)$`)

func askMesos(ctx context.Context, path string) (Mesos, error) {
	said, err := ask(ctx, path, "--version")
	if err != nil {
		return Mesos{}, err
	}
	version := mesosVersion.FindStringSubmatch(said)
	if version == nil {
		return Mesos{}, fmt.Errorf("%s is not a mesos-agent: its --version printed %q", path, firstLine(said))
	}
	help, err := ask(ctx, path, "--help")
	if err != nil {
		return Mesos{}, err
	}
	// clusterd has had the first flag since 0.4.0, and dropped the second in 0.5.1. Apache has neither.
	return Mesos{
		Path: path, Version: Version(version[1]),
		Clusterd: strings.Contains(help, "cleanup_log_files"), Early: strings.Contains(help, "enable_cgroupv2"),
	}, nil
}

// DockerInstalled reports whether Docker's client is on PATH. That tells an absent engine from a stopped or forbidden one.
func DockerInstalled() bool {
	_, err := exec.LookPath("docker")
	return err == nil
}

// ContextSocket returns the socket of the current Docker context, or "" if that is the default one or on another host.
func ContextSocket(ctx context.Context) string {
	said, _ := ask(ctx, "docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}") // clients before 19.03 have no contexts
	if socket, local := strings.CutPrefix(firstLine(said), "unix://"); local && socket != DefaultSocket {
		return socket
	}
	return ""
}

func askDocker(ctx context.Context, socket string) Docker {
	if !DockerInstalled() {
		return Docker{Socket: socket, NoClient: true}
	}
	said, err := ask(ctx, "docker", "-H", "unix://"+cmp.Or(socket, DefaultSocket), "version", "--format", "{{.Server.Version}}")
	if err != nil {
		return Docker{Socket: socket, OldClient: strings.Contains(err.Error(), "is too old")}
	}
	return Docker{Socket: socket, Version: Version(firstLine(said))}
}

// ask returns what a program prints on its standard output.
func ask(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	// Mesos reads these variables as flags.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "MESOS_") })
	out, err := cmd.Output()
	if said := firstLine(stderr.String()); err != nil && said != "" {
		return "", fmt.Errorf("%s does not run: it said %q (%w)", program, said, err)
	} else if err != nil {
		return "", fmt.Errorf("%s does not run: %w", program, err)
	}
	return string(out), nil
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

// parseMounts reads the format of /proc/self/mounts.
func parseMounts(mounts string) (c Cgroups) {
	for line := range strings.Lines(mounts) {
		fields := strings.Fields(line)
		if len(fields) < 4 {
			continue
		}
		switch folder, kind, options := fields[1], fields[2], strings.Split(fields[3], ","); kind {
		case "cgroup":
			c.V1 = c.V1 || slices.Contains(options, "cpu")
			c.SystemdV1 = c.SystemdV1 || folder == cgroupRoot+"/systemd"
		case "cgroup2":
			c.V2 = cmp.Or(c.V2, folder)
		}
	}
	return c
}
