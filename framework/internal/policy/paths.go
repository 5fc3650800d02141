package policy

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	userPlaceholder = "{user}"
	subtreeSuffix   = "/**"
	readOnlySuffix  = ":RO"
	askForPath      = `mount another path, or ask the operator to list it in "policy.hostPaths"`
)

var (
	// gpuPaths lead to a host's GPUs: by their nodes, another task's processes or files, or a daemon that runs as root.
	gpuPaths = []string{
		"/dev", "/proc", "/run", "/var/run", "/var/lib/docker", "/var/lib/containerd", "/var/lib/mesos", "/var/snap/docker",
	}
	// harmlessPaths lie within those.
	harmlessPaths = []string{"/dev/shm", "/dev/infiniband", "/dev/hugepages", "/dev/log", "/dev/null", "/dev/urandom", "/run/media"}
	// publicPaths contain what every account may read.
	publicPaths = []string{"/etc/localtime", "/etc/timezone", "/etc/passwd", "/etc/group", "/etc/ssl/certs"}
	// gpuTargets are places in a container where a mount asks NVIDIA's runtime for a GPU, or hides the GPUs' locks.
	gpuTargets = []string{"/var/run/nvidia-container-devices", "/run/nvidia-container-devices", "/run/tfmesos", "/var/run/tfmesos"}
)

// PathRule allows a host path.
type PathRule struct {
	// Path is clean and absolute, and may contain {user}.
	Path string
	// Subtree also allows every path below, among which may be a symbolic link to anywhere.
	Subtree  bool
	ReadOnly bool
}

// ParsePathRule reads PATH, which may be followed by /** and then by :RO.
func ParsePathRule(text string) (rule PathRule, err error) {
	text, mode, _ := strings.Cut(text, ":")
	rule.ReadOnly = strings.EqualFold(mode, "RO")
	text, rule.Subtree = strings.CutSuffix(text, subtreeSuffix)
	if rule.Subtree {
		text += "/"
	}
	switch rule.Path = path.Clean(text); {
	case mode != "" && !rule.ReadOnly && !strings.EqualFold(mode, "RW"):
		err = errors.New("has a mode other than RO or RW")
	case !path.IsAbs(text):
		err = errors.New("is not an absolute path")
	case strings.ContainsAny(strings.ReplaceAll(text, userPlaceholder, ""), "*{}"):
		err = errors.New("has a pattern other than {user} or a final /**")
	}
	return rule, err
}

func (r PathRule) String() string {
	text := r.Path
	if r.Subtree {
		text = strings.TrimSuffix(text, "/") + subtreeSuffix
	}
	if r.ReadOnly {
		text += readOnlySuffix
	}
	return text
}

func (r PathRule) allows(hostPath string, readOnly bool, user string) bool {
	if r.ReadOnly && !readOnly || user == "" && strings.Contains(r.Path, userPlaceholder) {
		return false
	}
	allowed := strings.ReplaceAll(r.Path, userPlaceholder, user)
	return hostPath == allowed || r.Subtree && within(hostPath, allowed)
}

// within reports whether a clean path is dir or lies under it.
func within(p, dir string) bool {
	return p == dir || strings.HasPrefix(p, strings.TrimSuffix(dir, "/")+"/")
}

func withinAny(p string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(p, dir) })
}

// overlaps reports whether a mount of p would show any part of one of dirs.
func overlaps(p string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return dir != "" && (within(p, dir) || within(dir, p)) })
}

func (c checker) checkVolume(v job.Volume) error {
	if err := checkTarget(v.ContainerPath); err != nil {
		return err
	}
	switch {
	case path.IsAbs(v.HostPath):
		return c.checkHostPath(v.HostPath, v.ReadOnly)
	case !filepath.IsLocal(v.HostPath):
		return fmt.Errorf("%s leads out of the task's own folder (its sandbox); write the path in full", diag.Quote(v.HostPath))
	case c.limited() && c.unpacks && path.Clean(v.HostPath) != ".":
		return fmt.Errorf(`%s could be a link out of an archive that the job unpacks; mount "." instead, which is the whole sandbox`, diag.Quote(v.HostPath))
	}
	return nil
}

func checkTarget(target string) error {
	if !path.IsAbs(target) && !filepath.IsLocal(target) {
		return fmt.Errorf("%s leads out of the task's own folder (its sandbox); write the path in full", diag.Quote(target))
	}
	if withinAny(path.Clean(target), gpuTargets) {
		return fmt.Errorf(`a mount on %s could give the task a GPU that is not its own; remove it, and ask for GPUs with "gpus"`, diag.Quote(target))
	}
	return nil
}

// checkHostPath goes by the path's text, since the file system is the agent's.
func (c checker) checkHostPath(given string, readOnly bool) error {
	p, quoted := path.Clean(given), diag.Quote(given)
	switch {
	case slices.Contains(strings.Split(given, "/"), ".."): // after a link, it leads elsewhere than its text says
		return fmt.Errorf(`%s has ".." in it; write the path without`, quoted)
	case c.isOwnOutput(p):
		return nil
	case !c.who.Admin && (overlaps(p, c.Private...) || c.isOthersOutput(p)):
		return fmt.Errorf("%s would show the scheduler's own files, or other users' output; name a path beside them", quoted)
	case c.HostPaths != nil:
		if slices.ContainsFunc(c.HostPaths, func(rule PathRule) bool { return rule.allows(p, readOnly, c.who.User) }) {
			return nil
		}
		mode := "writable"
		if readOnly {
			mode = "read-only"
		}
		return fmt.Errorf("this cluster does not allow %s, %s; it allows %s", quoted, mode, list(c.HostPaths))
	case overlaps(p, gpuPaths...) && !withinAny(p, harmlessPaths), within(p, "/sys") && !readOnly:
		return fmt.Errorf("%s could lead to other tasks' GPUs; %s", quoted, askForPath)
	case !c.who.Admin && !c.isForEveryUser(p, readOnly):
		return fmt.Errorf("%s could show other users' files, so by default a user reaches only their own home and output folders; %s", quoted, askForPath)
	}
	return nil
}

// isForEveryUser admits paths that no user can turn into a link, and that lie behind no closed folder.
func (c checker) isForEveryUser(p string, readOnly bool) bool {
	account := c.who.RunAs
	return slices.Contains(harmlessPaths, p) || readOnly && slices.Contains(publicPaths, p) ||
		account != nil && account.Name != "" && p == "/home/"+account.Name
}

// isOwnOutput admits the folder of one of the user's runs. What lies in it may be
// a link that the run made, so it counts only where host paths are not limited.
func (c checker) isOwnOutput(p string) bool {
	rest, inside := strings.CutPrefix(p, c.OutputRoot+"/")
	if c.OutputRoot == "" || !inside {
		return false
	}
	folder, below, _ := strings.Cut(rest, "/")
	return (below == "" || !c.limited()) && (c.who.Admin || c.who.OwnsOutput != nil && c.who.OwnsOutput(folder))
}

// isOthersOutput holds whatever hostPaths allows, since a mount of what lies in a closed folder passes that folder by.
func (c checker) isOthersOutput(p string) bool {
	rest, inside := strings.CutPrefix(p, c.OutputRoot+"/")
	folder, _, _ := strings.Cut(rest, "/")
	return c.OutputRoot != "" && inside &&
		(folder == job.PendingDir || job.IsOutputName(folder) && !c.isOwnOutput(path.Join(c.OutputRoot, folder)))
}

func list[T any](items []T) string {
	if len(items) == 0 {
		return "none"
	}
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, ", ")
}
