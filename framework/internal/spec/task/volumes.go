package task

import (
	"fmt"
	"path"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	volumeExample = `{"hostPath": "/srv/data", "containerPath": "/data", "mode": "RO"}`
	// sandbox is where an agent mounts a task's own folder unless it is set up otherwise.
	sandbox = "/mnt/mesos/sandbox"
)

// otherVolumes are the kinds of volume that Marathon has besides a host path.
var otherVolumes = []struct{ key, message, fix string }{
	{"persistent", "persistent volumes are not supported, and what the job wrote there would be lost",
		"mount a folder of the machine with hostPath, or write to $TFMESOS_OUTPUT_DIR"},
	{"external", "external volumes are not supported, and the job would run without its data",
		"mount the storage on the machines, and name it with hostPath"},
}

var volumeHints = doc.Hints{"readonly": "mode", "source": "hostPath", "target": "containerPath", "mountpath": "containerPath"}

func readVolumes(v doc.Value, hasImage bool, completeHostPath func(doc.Value) string) []job.Volume {
	var volumes []job.Volume
	lines := map[string]int{}
	for _, item := range v.Items("[" + volumeExample + "]") {
		if isSecretVolume(item) {
			continue // for readSecrets
		}
		volume, ok := readVolume(item, completeHostPath)
		if !ok {
			continue
		}
		target := inContainer(volume.ContainerPath)
		switch line, taken := lines[target]; {
		case !hasImage && path.Clean(volume.HostPath) == target && volume.ReadOnly:
			item.Refuse("nothing keeps a task without an image from writing to this path", "add container.docker.image, or remove the volume")
		case !hasImage && path.Clean(volume.HostPath) == target:
			item.Warn("ignored; a task without an image sees this path as it is on its machine")
		case !hasImage:
			item.Refuse("nothing can be mounted for a task without an image, so the job would not find these files, or would lose what it wrote",
				"remove the volume and use "+diag.Quote(volume.HostPath)+" in the command, or add container.docker.image")
		case !path.IsAbs(volume.HostPath) && !path.IsAbs(volume.ContainerPath):
			item.Refuse("hostPath and containerPath cannot both be relative", "start at least one of them with /")
		case taken:
			item.Peek("containerPath").Refuse(fmt.Sprintf("the volume on line %d is already mounted there", line), "give each volume its own path")
		default:
			checkMountTarget(item.Peek("containerPath"), volume.ContainerPath)
			lines[target] = item.Line()
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

func readVolume(v doc.Value, completeHostPath func(doc.Value) string) (job.Volume, bool) {
	f, ok := v.Fields(volumeExample, volumeHints)
	if !ok {
		return job.Volume{}, false
	}
	for _, other := range otherVolumes {
		if kind := f.Get(other.key); kind.Given() {
			kind.Refuse(other.message, other.fix)
			return job.Volume{}, false
		}
	}
	defer f.Close()
	hostPath, hostOK := readVolumePath(f, "hostPath", completeHostPath)
	containerPath, containerOK := readVolumePath(f, "containerPath", nil)
	readOnly := f.Get("mode").Choice("RW", "RO", "RW") == "RO"
	return job.Volume{HostPath: hostPath, ContainerPath: containerPath, ReadOnly: readOnly}, hostOK && containerOK
}

func readVolumePath(volume *doc.Fields, key string, complete func(doc.Value) string) (string, bool) {
	v, text, ok := volume.Require(key, "a path is required", "write the volume like "+volumeExample)
	if ok && complete != nil {
		text = complete(v)
		ok = text != ""
	}
	switch {
	case !ok:
	case strings.Contains(text, ":"):
		v.Refuse(v.Describe()+" contains a colon, which Docker takes for the end of the path", "use a path without one, such as a symbolic link")
	case strings.HasPrefix(text, "~"), strings.HasPrefix(text, "$"), strings.TrimSpace(text) != text:
		v.Refuse(v.Describe()+" would be taken letter for letter, since no shell reads it", `write the path in full, such as "/home/ada/data"`)
	default:
		if name := variableIn(text); name != "" {
			v.Warn(fmt.Sprintf("no shell reads this path, so %s stays in it as it is", name))
		}
		return text, true
	}
	return "", false
}

// inContainer returns the absolute form of a path in a container.
func inContainer(p string) string {
	if path.IsAbs(p) {
		return path.Clean(p)
	}
	return path.Join(sandbox, p)
}

// checkMountTarget refuses a mount that hides something the task needs in order to start.
func checkMountTarget(v doc.Value, target string) {
	var hidden string
	switch inContainer(target) {
	case "/":
		hidden = "the whole image"
	case sandbox:
		hidden = "the task's own folder (its sandbox)"
	case "/sbin/docker-init", "/usr/sbin/docker-init": // one file, where /sbin is a link
		hidden = "tfmesos's supervisor, which starts the task"
	default:
		return
	}
	v.Refuse(fmt.Sprintf("a mount on %s would hide %s", diag.Quote(target), hidden), `mount it elsewhere, such as "/data"`)
}
