package keys

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

// ignored is a key that is known but not honoured.
type ignored struct {
	key     string
	instead string
	// idle reports a value that asks for nothing, such as a default that a
	// Marathon server filled in. Empty values always are. It may be nil.
	idle func(doc.Value) bool
}

// Ignored lists the keys of one object that are known but not honoured.
type Ignored []ignored

const (
	neverUpgraded   = `only a service ("restart": "always" under "tfmesos") is scaled or replaced`
	noNetworkPolicy = "Docker takes no such setting when a container joins a network"
	runsOnce        = "a job runs once, unless tfmesos.restart says otherwise"
	clustersLogin   = `the image is pulled with the login under "registries" in the scheduler's config file, or else with the one that each machine has`
	schedulersRole  = "the job runs on any machine that Mesos offers to the scheduler, unless constraints narrow the choice"
)

var ignoredInApp = Ignored{
	{"check", "no such check is run (the check of a task's GPUs is tfmesos.check)", func(v doc.Value) bool { return v.Kind() != doc.Object }},
	{"unreachableStrategy", "a task whose machine is lost runs again elsewhere, up to tfmesos.lostRetries times",
		fieldsAre(map[string][]string{"inactiveAfterSeconds": {"0", "300"}, "expungeAfterSeconds": {"0", "600"}})},
	{"residency", "a task is not tied to the machine that it first ran on", nil},
	{"resourceLimits", "cpus and mem are what the task gets", nil},
	{"executor", "tfmesos's own executor runs the command", oneOf("//cmd")},
	{"executorResources", "tfmesos's own executor takes 0.01 cpus and 32 MiB on top of the job's", nil},
	{"tty", "the task has no terminal, and its output goes to its logs", oneOf("false")},
	{"taskRateLimit", "tasks start as room allows", nil},
	{"storeUrls", `these files are not fetched unless "fetch" lists them`, nil},
}

// IgnoredInGroup is for a group.
var IgnoredInGroup = Ignored{
	{"enforceRole", schedulersRole, oneOf("false")},
	{"scaleBy", "each job runs the instances that it states", oneOf("1")},
}

// IgnoredInLinuxInfo is for container.linuxInfo.
var IgnoredInLinuxInfo = Ignored{
	{"seccomp", "the container has its runtime's default profile", fieldsAre(map[string][]string{"unconfined": {"false"}})},
}

// IgnoredInDocker is for container.docker.
var IgnoredInDocker = Ignored{
	{"pullConfig", clustersLogin, nil},
	{"credential", clustersLogin, nil},
}

// IgnoredInPort is for a port or its mapping.
var IgnoredInPort = Ignored{
	{"labels", "the port is not announced to a load balancer or given a virtual address, so reach it on the task's machine", nil},
}

// IgnoredInNetwork is for an item of networks.
var IgnoredInNetwork = Ignored{{"labels", noNetworkPolicy, nil}}

// IgnoredInAddress is for ipAddress.
var IgnoredInAddress = Ignored{{"groups", noNetworkPolicy, nil}, {"labels", noNetworkPolicy, nil}}

// IgnoredWithoutRestart stays silent on the values that a Marathon server fills in.
var IgnoredWithoutRestart = Ignored{
	{"backoffSeconds", runsOnce, oneOf("1")},
	{"backoffFactor", runsOnce, oneOf("1.15")},
	{"maxLaunchDelaySeconds", runsOnce, oneOf("300", "3600")},
}

// IgnoredWithoutService is for a job that is no service.
var IgnoredWithoutService = Ignored{
	{"upgradeStrategy", neverUpgraded, fieldsAre(map[string][]string{"minimumHealthCapacity": {"1"}, "maximumOverCapacity": {"1"}})},
	{"killSelection", neverUpgraded, oneOf("YOUNGEST_FIRST")},
}

// Warn warns of each that f gives a value which asks for something.
func (keys Ignored) Warn(f *doc.Fields) {
	for _, k := range keys {
		if v := f.Get(k.key); !v.Empty() && (k.idle == nil || !k.idle(v)) {
			v.Warn("ignored; " + k.instead)
		}
	}
}

func oneOf(values ...string) func(doc.Value) bool {
	return func(v doc.Value) bool { return slices.ContainsFunc(values, v.Is) }
}

// fieldsAre accepts an object in which each field has one of the values listed for it.
func fieldsAre(values map[string][]string) func(doc.Value) bool {
	return func(v doc.Value) bool {
		return v.Kind() == doc.Object && !slices.ContainsFunc(v.Members(""), func(field doc.Value) bool {
			return !slices.ContainsFunc(values[field.Key()], field.Is)
		})
	}
}
