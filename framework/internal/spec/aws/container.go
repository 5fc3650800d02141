package aws

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	containerExample = `{"image": "` + pb.TensorFlowGPUImage + `", "command": ["python", "train.py"]}`
	gpuExample       = `{"type": "GPU", "value": "1"}`
	// stopSeconds is the time from SIGTERM to SIGKILL on Batch, and by default on ECS.
	stopSeconds = 30
)

var (
	containerHints = doc.Hints{
		"env": "environment", "cmd": "command", "args": "command", "mem": "memory",
		"gpu": "resourceRequirements", "gpus": "resourceRequirements", "sharedmemorysize": "linuxParameters.sharedMemorySize",
	}
	sizeRange = doc.Range{Max: 1 << 26, Fix: "give a whole number, such as 100"}
)

// container gathers the parts of one container's translation.
type container struct {
	*doc.Fields
	// name is the definition's, which may tell a job for GPUs from one for CPUs.
	name string

	// Each of these is nil unless the definition gives it.
	cpus, mem, disk, gpus, cmd, args, grace, privileged, shm *doc.Node

	env, secrets, ulimits *doc.Node
	volumes               []*doc.Node
	parameters            []*doc.Node
	portMappings          []*doc.Node
	driver                manualGPUs
}

// readContainer reads what Batch and ECS have in common. The caller reads the rest, and calls write.
func readContainer(v, volumes doc.Value, name string) *container {
	f, _ := v.Fields(containerExample, containerHints)
	c := &container{Fields: f, name: name, env: v.NewObject(), secrets: f.Get("secrets").NewObject(), ulimits: f.Get("ulimits").NewObject(), grace: v.NewNumber(stopSeconds)}
	c.driver.devices = map[string]bool{}
	c.readRequirements()
	c.readEnvironment()
	c.readSecrets()
	c.readLinux()
	each(c.Get("ulimits"), `{"name": "nofile", "softLimit": 1024, "hardLimit": 4096}`, func(limit *doc.Fields) {
		both := limit.NewObject().Add("soft", limit.Get("softLimit").Node()).Add("hard", limit.Get("hardLimit").Node())
		c.ulimits.Add(text(limit, "name"), both)
	})
	if readOnly := c.Get("readonlyRootFilesystem"); readOnly.Bool(false) {
		c.addParameter(readOnly, "read-only", "true")
	}
	c.requestGPUs(readMounts(volumes, c.Get("mountPoints")))
	warnIgnored(f, ignoredInContainer)
	refuseAny(f, refusedInContainer)
	return c
}

func (c *container) readRequirements() {
	resources := map[string]**doc.Node{"GPU": &c.gpus, "VCPU": &c.cpus, "MEMORY": &c.mem}
	each(c.Get("resourceRequirements"), gpuExample, func(f *doc.Fields) {
		if hasType, hasValue := required(f, "type", "write it like "+gpuExample), required(f, "value", "write it like "+gpuExample); !hasType || !hasValue {
			return
		}
		switch kind := f.Peek("type").Choice("", "GPU", "VCPU", "MEMORY"); {
		case kind == "":
		case *resources[kind] != nil:
			f.Refuse(kind+" is given twice", "keep one of the two")
		default:
			*resources[kind] = number(f.Peek("value"))
		}
	})
}

func (c *container) readEnvironment() {
	const example = `{"name": "EPOCHS", "value": "10"}`
	each(c.Get("environment"), example, func(f *doc.Fields) {
		value := text(f, "value")
		if required(f, "name", "write it like "+example) && !c.driver.takesVariable(f.Value, text(f, "name"), value) {
			c.env.Add(text(f, "name"), f.NewText(value))
		}
	})
}

// secretARN is what comes before a secret's name in Secrets Manager or the Parameter Store.
var secretARN = regexp.MustCompile(`^arn:[^:]*:(secretsmanager|ssm):[^:]*:[^:]*:(secret:|parameter/)`)

// readSecrets names a secret of the cluster's after each of AWS's. A key within one becomes a further part of the name.
func (c *container) readSecrets() {
	const example = `{"name": "TOKEN", "valueFrom": "vision/token"}`
	each(c.Get("secrets"), example, func(f *doc.Fields) {
		name, from := text(f, "name"), f.Get("valueFrom")
		if !required(f, "name", "write it like "+example) || !required(f, "valueFrom", "write it like "+example) {
			return
		}
		parts := strings.FieldsFunc(secretARN.ReplaceAllString(text(f, "valueFrom"), ""), func(r rune) bool { return r == ':' || r == '/' })
		source := strings.Join(parts, "/")
		from.Warn("AWS is not asked; the value is that of the cluster's own secret " + diag.Quote(source) + ", which must exist")
		c.env.Add(name, f.NewObject().Add("secret", f.NewText(name)))
		c.secrets.Add(name, f.NewObject().Add("source", from.NewText(source)))
	})
}

func (c *container) readLinux() {
	f, _ := c.Get("linuxParameters").Fields(`{"sharedMemorySize": 2048}`, doc.Hints{"shmsize": "sharedMemorySize"})
	defer f.Close()
	if size := f.Get("sharedMemorySize"); !size.Is("0") {
		c.shm = given(size)
	}
	each(f.Get("devices"), `{"hostPath": "/dev/fuse"}`, c.readDevice)
	each(f.Get("tmpfs"), `{"containerPath": "/tmp", "size": 100}`, func(mount *doc.Fields) {
		options := append(mount.Get("mountOptions").Words(`["noexec"]`), fmt.Sprintf("size=%dm", mount.Get("size").Int(0, sizeRange)))
		if required(mount, "containerPath", `give one, such as "/tmp"`) {
			c.addParameter(mount.Value, "tmpfs", text(mount, "containerPath")+":"+strings.Join(options, ","))
		}
	})
	capabilities, _ := f.Get("capabilities").Fields(`{"add": ["SYS_PTRACE"]}`, nil)
	c.addParameters(capabilities.Get("add"), "cap-add")
	c.addParameters(capabilities.Get("drop"), "cap-drop")
	capabilities.Close()
	f.Skip("initProcessEnabled") // the executor always is one
	warnIgnored(f, ignoredInLinux)
}

func (c *container) readDevice(f *doc.Fields) {
	host, permissions := text(f, "hostPath"), ""
	for _, item := range f.Get("permissions").Items(`["READ", "WRITE"]`) {
		permissions += item.Choice("read", "read", "write", "mknod")[:1]
	}
	inside := cmp.Or(text(f, "containerPath"), host)
	if required(f, "hostPath", `give one, such as "/dev/fuse"`) && !c.driver.takesDevice(f.Value, host) {
		c.addParameter(f.Value, "device", host+":"+inside+":"+cmp.Or(permissions, "rwm"))
	}
}

// addParameter passes an option to docker run.
func (c *container) addParameter(at doc.Value, key, value string) {
	c.parameters = append(c.parameters, at.NewObject().Add("key", at.NewText(key)).Add("value", at.NewText(value)))
}

// addParameters passes an option once for each item of a list.
func (c *container) addParameters(list doc.Value, key string) {
	for _, item := range list.Items(`["…"]`) {
		if value, _ := item.Text(); value != "" {
			c.addParameter(item, key, value)
		}
	}
}

// readPlatform reads the keys that say what machine a task needs.
func (c *container) readPlatform(task *doc.Fields) {
	storage, _ := task.Get("ephemeralStorage").Fields(`{"sizeInGiB": 100}`, nil)
	if size := storage.Get("sizeInGiB"); size.Given() {
		c.disk = size.NewNumber(float64(size.Int(0, sizeRange) << 10))
	}
	storage.Close()

	platform, _ := task.Get("runtimePlatform").Fields(`{"cpuArchitecture": "X86_64"}`, nil)
	if system := platform.Get("operatingSystemFamily"); !system.Empty() && !system.Is("LINUX") {
		system.Refuse("only Linux containers run here", "use an image for Linux")
	}
	warnIgnored(platform, []ignored{{"cpuArchitecture", "the task may run on any machine, so on a mixed cluster convert the file and add a constraint", []string{"X86_64"}}})
	platform.Close()

	for _, namespace := range []string{"ipc", "pid"} {
		v := task.Get(namespace + "Mode")
		if mode := v.Choice("task", "task", "host", "none"); mode != "task" {
			c.addParameter(v, namespace, mode)
		}
	}
}

// write adds the container to an app or a role, and to extension what Marathon lacks.
func (c *container) write(app, extension *doc.Node) {
	image := c.Get("image")
	docker := c.NewObject().Add("image", image.Node()).Add("privileged", c.privileged).Add("parameters", c.NewList(c.parameters...).OrNil())
	own := c.NewObject().Add("docker", docker).
		Add("volumes", c.NewList(c.volumes...).OrNil()).Add("portMappings", c.NewList(c.portMappings...).OrNil())
	if !image.Given() { // so that the job's reader asks for one
		own.Add("type", image.NewText("DOCKER"))
	}
	app.Add("cmd", c.cmd).Add("args", c.args).Add("cpus", c.cpus).Add("mem", c.mem).Add("disk", c.disk).Add("gpus", c.gpus).
		Add("env", c.env.OrNil()).Add("secrets", c.secrets.OrNil()).
		Add("user", given(c.Get("user"))).Add("container", own).Add("taskKillGracePeriodSeconds", c.grace)
	extension.Add("shmSize", c.shm).Add("ulimits", c.ulimits.OrNil())
	c.Close()
}

// soleContainer returns the one item of a list of containers.
func soleContainer(list doc.Value) (doc.Value, bool) {
	items := list.Items("[" + containerExample + "]")
	switch {
	case len(items) > 1:
		list.Refuse(fmt.Sprintf("there are %d containers, and a task here is one", len(items)),
			"remove any that only carry logs or traffic, and give each of the others a definition of its own")
	case len(items) == 1 && items[0].Kind() == doc.Object:
		return items[0], true
	case list.Kind() == doc.List || list.Empty():
		list.Refuse("a container is required", "write it like ["+containerExample+"]")
	}
	return list, false
}
