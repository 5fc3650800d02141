package mesoshost

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	clusterd  = Mesos{Path: "/usr/bin/mesos-agent", Version: "1.11.0", Clusterd: true}
	early     = Mesos{Path: "/usr/sbin/mesos-agent", Version: "1.11.0", Clusterd: true, Early: true}
	apache112 = Mesos{Path: "/usr/sbin/mesos-agent", Version: "1.12.0"}
	apache19  = Mesos{Path: "/usr/sbin/mesos-agent", Version: "1.9.0"}

	docker20, docker29 = Docker{Version: "20.10.24+dfsg1"}, Docker{Version: "29.7.2"}

	onlyV1 = Cgroups{V1: true, SystemdV1: true}
	both   = Cgroups{V1: true, SystemdV1: true, V2: "/sys/fs/cgroup/unified"}
	onlyV2 = Cgroups{V2: "/sys/fs/cgroup"}

	usual    = Wants{Docker: true, GPUs: true, Executor: "/bin/executor"}
	isolator = Wants{Docker: true, GPUs: true, Executor: "/bin/executor", Isolator: true}
	byUnit   = Wants{Docker: true, AsVariables: true, Executor: "/bin/executor"}
)

// on returns a host that systemd runs, and that has the package's unit.
func on(m Mesos, d Docker, c Cgroups) Host {
	return Host{Mesos: m, Docker: d, Cgroups: c, Systemd: true, Unit: true}
}

func TestTheFlagsThatAHostCallsFor(t *testing.T) {
	const noSystemd = "systemd_enable_support=false"
	noInit := Host{Mesos: apache19, Docker: docker20, Cgroups: onlyV1}
	for name, c := range map[string]struct {
		host        Host
		wants       Wants
		flags, note string
	}{
		"a host of Mesos's own time": {on(apache19, docker20, onlyV1), usual, "", ""},
		"systemd is not running":     {noInit, usual, noSystemd, ""},
		"a new Docker":               {on(apache112, docker29, onlyV1), usual, "launcher=posix", ""},
		"a silent engine elsewhere":  {on(clusterd, Docker{Socket: "/s"}, onlyV1), usual, "docker_socket=/s launcher=posix", ""},
		"v2 beside v1":               {on(apache112, docker20, both), byUnit, "launcher=posix " + noSystemd, "with the unit"},
		"a current host":             {on(clusterd, docker29, onlyV2), usual, "launcher=posix " + noSystemd, ""},
		"no Mesos yet":               {on(Mesos{}, docker20, onlyV2), usual, "launcher=posix " + noSystemd, "for clusterd 0.9.0"},
		"no Docker on v2":            {on(apache19, Docker{NoClient: true}, onlyV2), Wants{}, "launcher=posix " + noSystemd, ""},
		"the isolator on v1":         {on(apache112, docker20, onlyV1), isolator, "", ""},
		"an old isolator beside v2":  {on(apache19, docker20, both), isolator, noSystemd, ""},
		"the isolator on v2":         {on(clusterd, docker20, onlyV2), isolator, "agent_subsystems= " + noSystemd, ""},
		"Apache's isolator on v2":    {on(apache112, docker29, onlyV2), isolator, "agent_subsystems= " + noSystemd, "is left out"},
	} {
		p, err := c.host.Plan(c.wants)
		require.NoError(t, err, name)
		var flags []string
		for _, flag := range p.Flags {
			flags = append(flags, flag.Name+"="+flag.Value)
		}
		if p.Docker {
			c.flags = strings.TrimSpace("docker=/bin/executor " + c.flags)
		}
		assert.Equal(t, c.flags, strings.Join(flags, " "), name)
		assert.Equal(t, c.wants.Docker && c.note != "is left out", p.Docker, name)
		if c.note == "" {
			assert.Empty(t, p.Notes, name)
		} else {
			assert.Contains(t, strings.Join(p.Notes, " "), c.note, name)
		}
	}
}

func TestARefusalEndsInTheWayOut(t *testing.T) {
	const clusterdOrV1 = `: install clusterd 0.9.0, or boot .*systemd.unified_cgroup_hierarchy=0$`
	for name, c := range map[string]struct {
		host  Host
		wants Wants
		says  string
	}{
		"Apache 1.12 on v2":     {on(apache112, docker29, onlyV2), usual, "install clusterd 0.9.0, or .*--runtime mesos`, or boot .*=0$"},
		"the same with no GPU":  {on(apache112, docker29, onlyV2), Wants{Docker: true}, clusterdOrV1},
		"Apache 1.9 on v2":      {on(apache19, docker29, onlyV2), usual, clusterdOrV1},
		"its isolator":          {on(apache19, docker29, onlyV2), Wants{Isolator: true}, clusterdOrV1},
		"early clusterd on v2":  {on(early, docker29, onlyV2), usual, clusterdOrV1},
		"v2 beside v1":          {on(clusterd, docker29, both), usual, "--format env.*umount /sys/fs/cgroup/unified && exec bash'`$"},
		"the same with no unit": {Host{Mesos: apache112, Cgroups: both}, byUnit, "package's unit"},
		"v2 somewhere else":     {on(clusterd, docker29, Cgroups{V1: true, V2: "/v2"}), byUnit, "/v2: run this .*umount /v2 "},
		"no cgroups":            {on(clusterd, docker29, Cgroups{}), isolator, "mount -t cgroup2"},
		"Mesos 1.8":             {on(Mesos{Path: "/m", Version: "1.8.1"}, docker20, onlyV1), usual, "1.8.1 is older.*0.9.0$"},
		"no client":             {on(clusterd, Docker{NoClient: true}, onlyV2), usual, "install the client$"},
		"an old client":         {on(clusterd, Docker{OldClient: true}, onlyV2), usual, "too old: install the client"},
		"a path with a space":   {on(clusterd, docker29, onlyV2), Wants{Docker: true, Executor: "/my tools/e"}, "contains ' '.*plain path"},
	} {
		_, err := c.host.Plan(c.wants)
		require.Error(t, err, name)
		assert.Regexp(t, c.says, err.Error(), name)
	}
}
