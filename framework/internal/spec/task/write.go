package task

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Write is the reverse of Read: it adds a role's keys to fields and extension, but for those that have their defaults.
// With defaultImage, a role without an image says so, since it would be given one.
func Write(role *job.Role, fields, extension *doc.Node, defaultImage bool) {
	fields.PutAny("cmd", role.Cmd).PutAny("args", role.Args).PutUnless("instances", role.Instances, 1)
	if role.Threads > 0 || role.CPUs != defaultCPUs { // to state them also sizes the thread pools
		fields.Put("cpus", role.CPUs)
	}
	fields.PutUnless("mem", role.Mem, defaultMem).PutAny("disk", role.Disk).PutAny("gpus", role.GPUs)
	if role.Account == nil { // or else the user is its token's choice
		fields.PutAny("user", role.User)
	}

	env, secrets, files := map[string]any{}, map[string]any{}, []*doc.Node{}
	for name, value := range role.Env {
		env[name] = value
	}
	for _, secret := range role.Secrets {
		secrets[secret.Source] = doc.NewObject().Put("source", secret.Source)
		if use := doc.NewObject().Put("secret", secret.Source); secret.Variable != "" {
			env[secret.Variable] = use
		} else {
			files = append(files, use.Put("containerPath", secret.Path))
		}
	}
	container := writeContainer(role.Container, files, defaultImage)
	network := writeNetwork(role, container)
	fields.PutAny("env", env).PutAny("secrets", secrets).PutAny("container", container)
	fields.Children = append(fields.Children, network.Children...)
	fields.PutAny("fetch", each(role.Fetch, func(f job.Fetch, o *doc.Node) {
		o.Put("uri", f.URI).PutUnless("extract", f.Extract, true).PutAny("executable", f.Executable).PutAny("cache", f.Cache).PutAny("destPath", f.DestPath)
	}))
	var constraints [][]string
	for _, c := range role.Constraints {
		constraints = append(constraints, slices.DeleteFunc([]string{c.Field, string(c.Operator), c.Value}, func(s string) bool { return s == "" }))
	}
	fields.PutAny("constraints", constraints).PutAny("acceptedResourceRoles", role.ResourceRoles)
	fields.PutUnless("taskKillGracePeriodSeconds", role.KillGraceSeconds, defaultKillGrace)
	writeChecks(role, fields)
	writeExtension(role, extension)
}

// each returns an object for each item.
func each[T any](items []T, write func(T, *doc.Node)) (objects []*doc.Node) {
	for _, item := range items {
		objects = append(objects, doc.NewObject())
		write(item, objects[len(objects)-1])
	}
	return objects
}

func writeContainer(c *job.Container, secretFiles []*doc.Node, defaultImage bool) *doc.Node {
	o := doc.NewObject()
	if c == nil && (defaultImage || len(secretFiles) > 0) || c != nil && c.Mesos {
		o.Put("type", "MESOS")
	}
	if c == nil {
		return o.PutAny("volumes", secretFiles)
	}
	docker := doc.NewObject().Put("image", c.Image).PutAny("forcePullImage", c.ForcePull).PutAny("privileged", c.Privileged)
	docker.PutAny("parameters", each(c.Parameters, func(p job.Parameter, o *doc.Node) { o.Put("key", p.Key).Put("value", p.Value) }))
	return o.Put("docker", docker).PutAny("volumes", append(each(c.Volumes, func(v job.Volume, o *doc.Node) {
		if o.Put("hostPath", v.HostPath).Put("containerPath", v.ContainerPath); v.ReadOnly {
			o.Put("mode", "RO")
		}
	}), secretFiles...))
}

// writeNetwork adds any port mappings to the container, and returns the app's other keys.
func writeNetwork(role *job.Role, container *doc.Node) *doc.Node {
	fields := doc.NewObject()
	if role.Network == nil || role.Container == nil {
		ports := role.Ports
		if n := len(ports) - 2; n >= 0 && ports[n].Name == job.PeerPort && ports[n+1].Name == job.TorchPort { // a gang's
			ports = ports[:n]
		}
		if !slices.Equal(ports, []job.Port{{Name: defaultPort}}) {
			fields.Put("portDefinitions", each(ports, func(p job.Port, o *doc.Node) { o.Put("port", p.Number).PutAny("name", p.Name) }))
		}
		return fields.PutAny("requirePorts", role.RequirePorts)
	}

	hostPorts := role.Ports
	container.Put("portMappings", each(role.Network.Mappings, func(m job.Mapping, o *doc.Node) {
		if o.Put("containerPort", m.ContainerPort); m.Published {
			o.Put("hostPort", hostPorts[0].Number)
			hostPorts = hostPorts[1:]
		}
		o.PutAny("name", m.Name).PutUnless("protocol", m.Protocol, "tcp")
	}))
	network := doc.NewObject().Put("mode", "container").Put("name", role.Network.Name)
	if role.Network.Name == job.BridgeNetwork {
		network = doc.NewObject().Put("mode", "container/bridge")
	}
	return fields.Put("networks", []*doc.Node{network})
}

func writeChecks(role *job.Role, fields *doc.Node) {
	ports := fixedEndpoints(role)
	fields.PutAny("healthChecks", each(role.HealthChecks, func(c job.HealthCheck, o *doc.Node) {
		if c.Loopback {
			c.Probe = "MESOS_" + c.Probe
		}
		if innerPort(role, c.Port, c.Loopback) != c.Port { // it would be taken for another mapping's hostPort
			c.Port = ports[slices.IndexFunc(ports, func(e job.Endpoint) bool { return e.ContainerPort == c.Port && e.HostPort != 0 })].HostPort
		}
		o.Put("protocol", c.Probe).PutAny("command", doc.NewObject().PutAny("value", c.Command))
		o.PutAny("path", c.Path).PutAny("port", c.Port).PutAny("portIndex", c.PortIndex).PutAny("ignoreHttp1xx", c.Ignore1xx)
		if c.IPv6 {
			o.Put("ipProtocol", "IPv6")
		}
		o.Put("delaySeconds", c.DelaySeconds).Put("gracePeriodSeconds", c.GraceSeconds).Put("intervalSeconds", c.IntervalSeconds)
		o.Put("timeoutSeconds", c.TimeoutSeconds).Put("maxConsecutiveFailures", cmp.Or(c.MaxFailures, -1))
	}))
	fields.PutAny("readinessChecks", each(role.ReadinessChecks, func(c job.HealthCheck, o *doc.Node) {
		o.Put("protocol", c.Probe).Put("path", c.Path).Put("portName", ports[c.PortIndex].Name).Put("httpStatusCodesForReady", c.Statuses)
		o.Put("intervalSeconds", c.IntervalSeconds).Put("timeoutSeconds", c.TimeoutSeconds)
	}))
}

func writeExtension(role *job.Role, o *doc.Node) {
	o.PutUnless("check", role.Check, defaultCheck(role)).PutAny("python", role.Python).PutUnless("checkTimeout", role.CheckTimeoutSeconds, defaultCheckTimeout)
	o.PutAny("requirements", role.Requirements).PutAny("interactive", role.Interactive)
	o.PutAny("gpuModel", role.GPUModels).PutAny("requireGpuWithin", role.RequireGPUWithinSeconds)
	if role.GPUMemoryMiB > 0 {
		o.Put("gpuMemory", fmt.Sprintf("%dMiB", role.GPUMemoryMiB))
	}
	c := role.Container
	if c == nil {
		return
	}
	if role.NumberGPUs {
		o.Put("visibleDevices", "numbers")
	}
	ulimits := doc.NewObject()
	for _, limit := range c.Ulimits {
		if limit.Soft == limit.Hard {
			ulimits.Put(limit.Name, limit.Soft)
		} else {
			ulimits.Put(limit.Name, doc.NewObject().Put("soft", limit.Soft).Put("hard", limit.Hard))
		}
	}
	// The limits have NGC's defaults in them already, if the job took those.
	o.PutAny("ulimits", ulimits).PutUnless("ngc", false, isNGC(role))
	implied := *role
	implied.Container = &job.Container{Volumes: c.Volumes, Parameters: c.Parameters}
	if completeContainer(&implied, nil, Settings{}, false); c.ShmMiB > 0 || implied.Container.ShmMiB > 0 {
		o.Put("shmSize", c.ShmMiB)
	}
}
