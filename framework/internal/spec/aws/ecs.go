package aws

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	ecsExample = `{"family": "train", "containerDefinitions": [` + containerExample + `]}`
	// unitsPerCPU is also the MiB in what ECS calls a GB.
	unitsPerCPU = 1024
)

var (
	unitsRange  = doc.Range{Max: 4096 * unitsPerCPU, Fix: `give CPU units, of which a core has 1024, or cores such as "2 vCPU"`}
	memoryRange = doc.Range{Max: 1 << 26, Fix: `give MiB, such as 4096, or a size such as "4 GB"`}
	withVCPU    = regexp.MustCompile(`(?i)^\s*(\d*\.?\d+)\s*vcpus?\s*$`)
	withGB      = regexp.MustCompile(`(?i)^\s*(\d*\.?\d+)\s*gi?b\s*$`)
)

func (t *translator) ecs(v doc.Value) *doc.Node {
	f, ok := v.Fields(ecsExample, doc.Hints{"containers": "containerDefinitions"})
	if !ok || !required(f, "containerDefinitions", "write it like "+ecsExample) {
		return nil
	}
	only, ok := soleContainer(f.Peek("containerDefinitions"))
	if !ok {
		return nil
	}
	defer f.Close()
	name := f.Get("family").Over(only.Peek("name"), 0)
	family, _ := name.Text()
	c := readContainer(only, f.Get("volumes"), family)
	c.readPlatform(f)
	c.readSize(f)
	c.readEntryPoint()
	c.readDockerOptions()
	c.grace = cmp.Or(given(c.Get("stopTimeout")), c.grace)
	c.Skip("name", "essential")
	warnIgnored(c.Fields, ignoredInECSContainer)

	network := c.readNetwork(f.Get("networkMode"))
	health := readHealthCheck(c.Get("healthCheck"), f.Peek("tfmesos").Peek("restart").Is(string(job.RestartAlways)))
	app, extension := t.newApp(v, name), v.NewObject()
	runOnce(f, extension)
	c.write(app, extension)
	app.Children = append(app.Children, network.Children...)

	labels := v.NewObject()
	each(f.Get("tags"), `{"key": "team", "value": "vision"}`, func(tag *doc.Fields) { labels.Add(text(tag, "key"), tag.NewText(text(tag, "value"))) })
	warnIgnored(f, ignoredInECS)
	refuseAny(f, refusedInECS)
	f.Skip("taskDefinitionArn", "revision", "status", "compatibilities", "requiresAttributes", "registeredAt", "registeredBy", "deregisteredAt", "deleteRequestedAt")
	return app.Add("healthChecks", health).Add("labels", labels.OrNil()).Add("tfmesos", withOwn(f, extension))
}

// amount reads a number, or one with a unit that stands for 1024. It returns nil for none, which ECS also writes as 0.
func amount(v doc.Value, withUnit *regexp.Regexp, r doc.Range, divisor float64) *doc.Node {
	var n float64
	if value, _ := v.Text(); withUnit.MatchString(value) {
		n, _ = strconv.ParseFloat(withUnit.FindStringSubmatch(value)[1], 64)
		n = min(n, 1e12) * unitsPerCPU // too large for the job's reader, but finite
	} else if v.Given() {
		n = v.Float(0, r)
	}
	if n == 0 {
		return nil
	}
	return v.NewNumber(n / divisor)
}

// readSize takes the CPUs that ECS sets aside for the task, and the memory at which it would stop the container.
func (c *container) readSize(task *doc.Fields) {
	cpus := func(v doc.Value) *doc.Node {
		if v.Is("1") { // the least that ECS takes, and less than Mesos does
			return v.NewNumber(0.001)
		}
		return amount(v, withVCPU, unitsRange, unitsPerCPU)
	}
	memory := func(v doc.Value) *doc.Node { return amount(v, withGB, memoryRange, 1) }
	c.cpus = cmp.Or(cpus(task.Get("cpu")), cpus(c.Get("cpu")), c.cpus)
	c.mem = cmp.Or(memory(c.Get("memory")), memory(task.Get("memory")), c.mem)
	switch soft := memory(c.Get("memoryReservation")); {
	case c.mem == nil && soft == nil:
		c.Peek("memory").Refuse("is required, here or for the task", c.FixMissing("memory", memoryRange.Fix))
	case c.mem == nil:
		c.mem = soft
		c.Peek("memoryReservation").Warn(`is also the most that the task may use; give "memory" to allow more`)
	case soft != nil && soft.Text != c.mem.Text:
		c.Peek("memoryReservation").Warn("ignored; all " + c.mem.Text + " MiB that the task may use are set aside for it")
	}
}

// readEntryPoint makes cmd of a line for sh -c, and leaves any other entry point to Docker.
func (c *container) readEntryPoint() {
	const example = `["python", "train.py"]`
	entryPoint, command := c.Get("entryPoint"), c.Get("command")
	first := entryPoint.Words(example) // [""] clears the image's entry point
	all := slices.Concat(first, command.Words(example))
	if len(first) > 0 {
		if len(all) == 3 && (all[0] == "sh" || all[0] == "/bin/sh") && all[1] == "-c" {
			c.cmd = command.NewText(all[2])
			return
		}
		c.addParameter(entryPoint, "entrypoint", all[0])
		all = all[1:]
	}
	args := command.NewList()
	for _, word := range all {
		args.Children = append(args.Children, command.NewText(word))
	}
	c.args = args.OrNil()
}

func (c *container) readDockerOptions() {
	for _, option := range [][2]string{{"workingDirectory", "workdir"}, {"hostname", "hostname"}} {
		if value := text(c.Fields, option[0]); value != "" {
			c.addParameter(c.Peek(option[0]), option[1], value)
		}
	}
	c.addParameters(c.Get("dnsServers"), "dns")
	c.addParameters(c.Get("dnsSearchDomains"), "dns-search")
	c.addParameters(c.Get("dockerSecurityOptions"), "security-opt")
	each(c.Get("extraHosts"), `{"hostname": "db", "ipAddress": "10.0.0.2"}`, func(f *doc.Fields) {
		c.addParameter(f.Value, "add-host", text(f, "hostname")+":"+text(f, "ipAddress"))
	})
	each(c.Get("systemControls"), `{"namespace": "net.core.somaxconn", "value": "1024"}`, func(f *doc.Fields) {
		c.addParameter(f.Value, "sysctl", text(f, "namespace")+"="+text(f, "value"))
	})
	for _, label := range c.Get("dockerLabels").Members(`{"team": "vision"}`) {
		value, _ := label.Text()
		c.addParameter(label, "label", label.Key()+"="+value)
	}
}

// readNetwork returns the members of the app that say what network it is on.
func (c *container) readNetwork(v doc.Value) *doc.Node {
	const noNetwork, fix = "a task needs a network to report on itself", "remove this"
	mode := v.Choice("bridge", "bridge", "default", "host", "awsvpc", "none")
	if mode == "none" {
		v.Refuse(noNetwork, fix)
	}
	if off := c.Get("disableNetworking"); off.Bool(false) {
		off.Refuse(noNetwork, fix)
	}
	var ports []*doc.Node
	fixed := fixedPorts{}
	mappings := c.Get("portMappings")
	each(mappings, `{"containerPort": 8080}`, func(f *doc.Fields) {
		port, host := f.NewObject(), f.Get("hostPort")
		if span := f.Get("containerPortRange"); !span.Empty() {
			span.Refuse("a range of ports is not supported", "list each port as a containerPort")
		}
		switch inside := given(f.Get("containerPort")); mode {
		case "host":
			port.Add("port", inside)
		case "awsvpc":
			port.Add("containerPort", inside).Add("hostPort", host.NewNumber(0))
		default:
			port.Add("containerPort", inside).Add("hostPort", cmp.Or(given(host), host.NewNumber(0)))
		}
		port.Add("protocol", given(f.Get("protocol"))).Add("name", given(f.Get("name")))
		if number, _ := host.AsNumber(); mode == "awsvpc" || mode != "host" && number == 0 || !fixed.joins(port, f.Peek("protocol")) {
			ports = append(ports, port)
		}
		warnIgnored(f, ignoredInPort)
	})
	// With nothing said of a network, the machine's own serves, and needs no bridge.
	if v.Empty() && len(ports) == 0 && c.Peek("systemControls").Empty() {
		return v.NewObject().Add("portDefinitions", mappings.NewList())
	}
	if mode == "host" {
		return v.NewObject().Add("portDefinitions", mappings.NewList(ports...)).Add("requirePorts", v.NewTrue())
	}
	if mode == "awsvpc" {
		v.Warn("the task gets no address of its own; it is on Docker's bridge, with each port behind a free one of its machine, which tfmesos status shows")
	}
	bridge := v.NewObject().Add("networks", v.NewList(v.NewObject().Add("mode", v.NewText("container/bridge"))))
	if c.portMappings = ports; len(ports) == 0 {
		bridge.Add("portDefinitions", mappings.NewList())
	}
	return bridge
}

// fixedPorts contains the mappings that name a port of the machine, by their numbers and protocol.
type fixedPorts map[string]*doc.Node

// joins reports whether port was made part of an earlier one: ECS lists a port once for TCP and once for UDP, and a job file lists it once.
func (fixed fixedPorts) joins(port *doc.Node, protocol doc.Value) bool {
	own, other := "tcp", "udp"
	if protocol.Is(other) {
		own, other = other, own
	} else if !protocol.Empty() && !protocol.Is(own) {
		return false
	}
	numbers := ""
	for _, member := range port.Children {
		if member.Key != "protocol" && member.Key != "name" {
			numbers += member.Text + ":"
		}
	}
	first := fixed[numbers+other]
	if first == nil {
		fixed[numbers+own] = port
		return false
	}
	first.Children = slices.DeleteFunc(first.Children, func(member *doc.Node) bool { return member.Key == "protocol" })
	first.Add("protocol", protocol.NewText("udp,tcp"))
	return true
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// readHealthCheck returns Marathon's healthChecks, with ECS's defaults. ECS replaces an unhealthy task only in a service.
func readHealthCheck(v doc.Value, inService bool) *doc.Node {
	const example = `["CMD-SHELL", "curl -f http://localhost/"]`
	f, _ := v.Fields(`{"command": `+example+`}`, nil)
	defer f.Close()
	command, check := f.Get("command"), v.NewObject().Add("protocol", v.NewText("COMMAND"))
	timing := func(key string, usual float64) *doc.Node { return cmp.Or(given(f.Get(key)), v.NewNumber(usual)) }
	grace, interval, timeout, retries := timing("startPeriod", 0), timing("interval", 30), timing("timeout", 5), timing("retries", 3)
	if !inService {
		f.Peek("retries").Int(0, sizeRange)
		retries = v.NewNumber(job.Unlimited)
	}
	words := command.Words(example)
	switch {
	case v.Len() == 0, len(words) > 0 && words[0] == "NONE":
		return nil
	case len(words) < 2, words[0] != "CMD" && words[0] != "CMD-SHELL":
		command.Refuse("must be CMD or CMD-SHELL, and then a command", "write it like "+example)
		return nil
	case words[0] == "CMD":
		for i, word := range words {
			if !plainWord.MatchString(word) {
				words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
			}
		}
	}
	check.Add("command", command.NewObject().Add("value", command.NewText(strings.Join(words[1:], " "))))
	check.Add("delaySeconds", interval) // Docker's first check comes after one
	check.Add("gracePeriodSeconds", grace).Add("intervalSeconds", interval).Add("timeoutSeconds", timeout).Add("maxConsecutiveFailures", retries)
	return v.NewList(check)
}
