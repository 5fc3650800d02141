package policy

import (
	"encoding/csv"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// harmless lists the options of docker run that reach no device and no file of the host, whatever
// their value. An option that is in neither table is refused, so one that Docker adds later is too.
var harmless = strings.Fields(`
	add-host attach blkio-weight blkio-weight-device cap-drop cpu-period cpu-quota cpu-shares cpus cpuset-cpus cpuset-mems
	device-read-bps device-read-iops device-write-bps device-write-iops disable-content-trust dns dns-opt dns-option dns-search
	domainname entrypoint expose group-add health-cmd health-interval health-retries health-start-interval health-start-period
	health-timeout hostname interactive ip ip6 kernel-memory label link link-local-ip log-driver log-opt mac-address memory
	memory-reservation memory-swap memory-swappiness net-alias network-alias no-healthcheck oom-kill-disable oom-score-adj
	pids-limit platform publish publish-all pull quiet read-only rm shm-size sig-proxy stop-signal stop-timeout storage-opt
	sysctl tty ulimit user workdir`)

// harmlessValues has the options that are harmless with some values.
var harmlessValues = map[string]*regexp.Regexp{
	// Docker's default set, and what RDMA, thread placement and debuggers need.
	"cap-add": regexp.MustCompile(`(?i)^(CAP_)?(AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|NET_BIND_SERVICE|NET_RAW|` +
		`SETFCAP|SETGID|SETPCAP|SETUID|SYS_CHROOT|IPC_LOCK|SYS_NICE|SYS_PTRACE)$`),
	"device":        regexp.MustCompile(`^/dev/(fuse|net/tun|infiniband(/\w*)?|nvidiactl|nvidia-uvm|nvidia-uvm-tools)(:.*)?$`),
	"cgroupns":      regexp.MustCompile(`^private$`),
	"ipc":           regexp.MustCompile(`^(none|private|shareable)$`),
	"runtime":       regexp.MustCompile(`^runc$`),
	"security-opt":  regexp.MustCompile(`^no-new-privileges([:=]true)?$`),
	"uts":           regexp.MustCompile(`^host$`),
	"volume-driver": regexp.MustCompile(`^nvidia-docker$`),
}

// runtimeVariable matches what a container runtime reads to choose devices, and what tells the executor of its agent.
var runtimeVariable = regexp.MustCompile(`^(NV_GPU|\w+_VISIBLE_DEVICES|NVIDIA_(MIG|IMEX)_\w+|DOCKER_RESOURCE_.*|MESOS_.*|LIBPROCESS_.*)$`)

// hostLogOption matches a log driver's option that names a socket or a file.
var hostLogOption = regexp.MustCompile(`(?i)^([^=]*-address=\s*unix|[^=]*(tls-|capath))`)

// harmlessMountOptions leave out those of a volume's driver, with which the local one binds any path.
var harmlessMountOptions = []string{"bind-propagation", "consistency", "tmpfs-mode", "tmpfs-size", "volume-label", "volume-nocopy"}

func (c checker) checkParameter(p job.Parameter) error {
	text := p.Key + "=" + p.Value
	if account := c.who.RunAs; account != nil && p.Key == "user" && !isAccount(p.Value, account) {
		return fmt.Errorf("the jobs of %s run as %s, so %s cannot be set; remove it", c.who.User, account.IDs, diag.Quote(text))
	}
	if slices.Contains(c.Parameters, p.Key) || slices.Contains(c.Parameters, text) {
		return nil
	}

	why := "is not known to be harmless, and could lead to other tasks' GPUs or the machine's files"
	switch values := harmlessValues[p.Key]; {
	case p.Key == "group-add" && c.who.RunAs != nil:
		why = "would give the task a group that its account may lack"
	case p.Key == "link" && !c.who.Admin:
		why = "would show the variables of another container"
	case p.Key == "log-opt" && !c.who.Admin && hostLogOption.MatchString(p.Value):
		why = "would have Docker use one of the agent's sockets or files as root"
	case slices.Contains(harmless, p.Key), values != nil && values.MatchString(p.Value):
		return nil
	case text == "ipc=host":
		return c.checkHostPath("/dev/shm", false)
	case p.Key == "tmpfs":
		target, _, _ := strings.Cut(p.Value, ":")
		return checkTarget(target)
	case p.Key == "volume":
		return c.checkVolumeParameter(p.Value)
	case p.Key == "mount":
		return c.checkMountParameter(p.Value)
	case p.Key == "env":
		name, _, hasValue := strings.Cut(p.Value, "=")
		if name = strings.TrimSpace(name); hasValue && !runtimeVariable.MatchString(name) {
			return nil
		}
		if text = "env=" + name; !hasValue {
			why = "would copy a variable of the agent's own"
		}
	}
	return fmt.Errorf(`%s %s; remove it, or ask the operator to list it in "policy.dockerParameters"`, diag.Quote(text), why)
}

// checkVolumeParameter reads [SOURCE:]TARGET[:OPTIONS].
func (c checker) checkVolumeParameter(value string) error {
	parts := strings.Split(value, ":")
	if len(parts) == 1 {
		return checkTarget(value)
	}
	options := strings.Split(strings.Join(parts[2:], ","), ",")
	if slices.Contains(options, "z") || slices.Contains(options, "Z") {
		options = nil // relabelling changes the host's files
	}
	return c.checkMount(parts[0], parts[1], slices.Contains(options, "ro"))
}

// checkMountParameter reads a record of comma-separated values as Docker does, in which the last of two wins.
func (c checker) checkMountParameter(value string) error {
	options, err := csv.NewReader(strings.NewReader(value)).Read()
	if err != nil || strings.ContainsAny(value, "\r\n") {
		return fmt.Errorf("%s is not a mount; write it like type=bind,source=/srv/data,target=/data", diag.Quote(value))
	}
	var kind, source, target string
	var readOnly bool
	for _, option := range options {
		switch key, value, hasValue := strings.Cut(option, "="); strings.ToLower(key) {
		case "type":
			kind = strings.ToLower(value)
		case "source", "src":
			source = value
		case "target", "dst", "destination":
			target = value
		case "readonly", "ro":
			readOnly = !hasValue || value == "1" || strings.EqualFold(value, "true")
		default:
			if !slices.Contains(harmlessMountOptions, strings.ToLower(key)) {
				return fmt.Errorf(`a mount's option %s could lead to other tasks' GPUs; remove it, or ask the operator to list the mount in "policy.dockerParameters"`,
					diag.Quote(key))
			}
		}
	}
	if kind == "bind" && !path.IsAbs(source) {
		return errors.New("a bind mount needs an absolute source; write the path in full")
	}
	return c.checkMount(source, target, readOnly)
}

var volumeName = regexp.MustCompile(`^\w[\w.-]*$`)

// checkMount takes as its source a host path, the name of one of Docker's volumes, or "" for a new one.
func (c checker) checkMount(source, target string, readOnly bool) error {
	switch err := checkTarget(target); {
	case err != nil, source == "":
		return err
	case path.IsAbs(source):
		return c.checkHostPath(source, readOnly)
	case !volumeName.MatchString(source):
		return fmt.Errorf("%s is neither a volume's name nor an absolute path; write the path in full", diag.Quote(source))
	case c.HostPaths != nil:
		return fmt.Errorf("Docker's volume %s may be another user's; mount one of the paths that this cluster allows: %s", //nolint:staticcheck // a name
			diag.Quote(source), list(c.HostPaths))
	case c.limited():
		return fmt.Errorf("Docker's volume %s may be another user's; leave out its name, or save in $TFMESOS_OUTPUT_DIR", diag.Quote(source)) //nolint:staticcheck // a name
	}
	return nil
}
