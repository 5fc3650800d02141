package aws

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
)

var (
	gpuDevice   = regexp.MustCompile(`^/dev/nvidia\d+$`)
	driverFiles = regexp.MustCompile(`^(/var/lib/nvidia-docker/.*|/(usr/local|run|opt)/nvidia(/.*)?|/usr/lib(64|32)?/nvidia[^/]*|/usr/bin/nvidia-.*|` +
		`/dev/nvidia.*|.*/lib(cuda|nvidia-[\w-]+)\.so[\d.]*)$`)
	cpuWord = regexp.MustCompile(`(?i)(^|[^a-z])cpu([^a-z]|$)`)
	// systemFolders contain the driver among much else. Some images copy it out of them as they start.
	systemFolders = []string{"/usr", "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu"}
)

// manualGPUs gathers the ways in which a container reached its machine's GPUs before AWS could allocate them.
type manualGPUs struct {
	// signs are the mounts, devices and variables that tfmesos's own take the place of.
	signs   []doc.Value
	devices map[string]bool
}

func (d *manualGPUs) takesDevice(at doc.Value, hostPath string) bool {
	if !strings.HasPrefix(hostPath, "/dev/nvidia") {
		return false
	}
	if d.signs = append(d.signs, at); gpuDevice.MatchString(hostPath) {
		d.devices[hostPath] = true
	}
	return true
}

func (d *manualGPUs) takesVariable(at doc.Value, name, value string) bool {
	if name != "NVIDIA_VISIBLE_DEVICES" || slices.Contains([]string{"", "none", "void"}, value) {
		return false
	}
	d.signs = append(d.signs, at)
	return true
}

// requestGPUs turns such manual access into a request for GPUs, and adds the mounts that are no part of it.
// A privileged container would see every GPU of its machine, whichever it was given.
func (c *container) requestGPUs(mounts []mount) {
	privileged, certain := c.Get("privileged"), len(c.driver.signs) > 0
	isPrivileged := privileged.Bool(false)
	for _, m := range mounts {
		switch hostPath := path.Clean(m.hostPath); {
		case c.driver.takesDevice(m.at, hostPath):
			certain = true
		case driverFiles.MatchString(hostPath):
			c.driver.signs, certain = append(c.driver.signs, m.at), true
		case isPrivileged && slices.Contains(systemFolders, hostPath):
			c.driver.signs = append(c.driver.signs, m.at)
		default:
			c.addMount(m)
		}
	}
	image := text(c.Fields, "image")
	forGPUs := task.IsGPUImage(image) || task.IsGPUImage(c.name)
	forCPUs := !forGPUs && cpuWord.MatchString(path.Base(image)+" "+c.name)
	signs := c.driver.signs
	if isPrivileged && (len(signs) > 0 || forGPUs || c.gpus != nil) {
		signs = slices.Concat([]doc.Value{privileged}, signs)
	} else if isPrivileged {
		c.privileged = privileged.NewTrue()
	}
	if len(signs) == 0 {
		return
	}

	const old, change = "this is the old way to reach a machine's GPUs", "; a GPU entry in resourceRequirements sets the number"
	switch count := max(len(c.driver.devices), 1); {
	case c.gpus != nil:
		signs[0].Warn("left out; the task runs unprivileged, with the GPUs that resourceRequirements asks for and their driver")
	case forCPUs && !certain:
		signs[0].Warn(old + ", but the job is named for CPUs, so it runs unprivileged with no GPU" + change)
	default:
		c.gpus = signs[0].NewNumber(float64(count))
		signs[0].Warn(old + ", so the job asks for " + c.gpus.Text + " of its own instead, and runs unprivileged" + change)
	}
	for _, sign := range signs[1:] {
		sign.Warn("left out; a task that has GPUs is given their devices and driver by tfmesos")
	}
}
