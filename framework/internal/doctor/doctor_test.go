package doctor

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func results(findings Findings) string {
	text := ""
	for _, f := range findings {
		text += f.Check + ":" + string(f.Result) + " "
	}
	return text
}

func TestAHostFailsOnlyForWhatItNeeds(t *testing.T) {
	gpus := []*tfmesospb.FoundGPU{{Uuid: "GPU-a"}}
	remote := func(h Host) Facts { return Facts{Server: "s", Host: h} }
	embedded := func(h Host) Facts { return Facts{Host: h} }
	noDocker := &tfmesospb.Discovery{Docker: &tfmesospb.Docker{Problem: "forbidden"}}
	for name, c := range map[string]struct {
		facts Facts
		want  string
	}{
		"a client with no executor":    {remote(Host{Err: errors.New("absent")}), "executor:info "},
		"a framework with no executor": {embedded(Host{Err: errors.New("absent")}), "executor:failed "},
		"a client":                     {remote(Host{Found: noDocker, DockerInstalled: true}), "executor:ok docker:info driver:info "},
		"a laptop with no Docker":      {embedded(Host{Found: noDocker}), "executor:ok docker:info driver:info "},
		"a laptop denied its Docker":   {embedded(Host{Found: noDocker, DockerInstalled: true}), "executor:ok docker:failed driver:info "},
		"a broken driver":              {remote(Host{Found: &tfmesospb.Discovery{GpuProblem: "reboot"}}), "executor:ok docker:ok driver:failed "},
		"no toolkit":                   {remote(Host{Found: &tfmesospb.Discovery{Gpus: gpus}}), "executor:ok docker:ok driver:ok toolkit:failed "},
		"a Mesos that cannot start":    {remote(Host{Found: noDocker, MesosProblem: errors.New("v2")}), "executor:ok docker:info mesos:failed driver:info "},
		"one that has started":         {remote(Host{Found: noDocker, MesosProblem: errors.New("v2"), RunsAgent: true}), "executor:ok docker:info mesos:info driver:info "},
		"one that is only a master":    {remote(Host{Found: noDocker, MesosProblem: errors.New("v2"), RunsMaster: true}), "executor:ok docker:info mesos:info driver:info "},
		"a GPU host": {
			remote(Host{Found: &tfmesospb.Discovery{Gpus: gpus, Docker: &tfmesospb.Docker{GpuRuntimes: []string{"cdi"}}}}),
			"executor:ok docker:ok driver:ok toolkit:ok ",
		},
	} {
		assert.Equal(t, c.want, results(Diagnose(c.facts).Checks), name)
	}
}

func TestAnAgentsDeclarationIsComparedWithItsHost(t *testing.T) {
	discovered := []client.SystemTask{{Kind: client.SystemTaskDiscover, State: client.SystemTaskSucceeded}}
	for name, c := range map[string]struct {
		agent client.Agent
		found client.Discovery
		want  string
	}{
		"well":               {client.Agent{Declared: 1, Runtime: "cdi"}, client.Discovery{Found: 1, Runtimes: []string{"cdi"}}, ""},
		"another runtime":    {client.Agent{Declared: 1, Runtime: "cdi"}, client.Discovery{Found: 1, Runtimes: []string{"gpus"}}, "toolkit:failed "},
		"no toolkit":         {client.Agent{Declared: 1, Runtime: "gpus"}, client.Discovery{Found: 1}, "toolkit:failed "},
		"the isolator":       {client.Agent{Declared: 1, Runtime: "mesos"}, client.Discovery{Found: 1}, ""},
		"no driver":          {client.Agent{Declared: 1, Runtime: "gpus"}, client.Discovery{}, "driver:failed "},
		"Docker forbidden":   {client.Agent{Declared: 1, Runtime: "gpus"}, client.Discovery{Found: 1, DockerProblem: "no"}, "docker:failed "},
		"CPUs and no Docker": {client.Agent{}, client.Discovery{DockerProblem: "no"}, "docker:warning "},
		"undeclared GPUs":    {client.Agent{}, client.Discovery{Found: 2}, "gpus:warning "},
		"a stale CDI spec":   {client.Agent{Declared: 1, Runtime: "gpus"}, client.Discovery{Found: 1, Runtimes: []string{"gpus"}, CDIProblem: "stale"}, "cdi:failed "},
		"unfit GPUs": {
			client.Agent{GPUs: []client.GPU{{Health: client.Faulty, Reason: "lost"}, {Health: client.Healthy, State: client.GPUOccupied}, {Health: client.Healthy}}},
			client.Discovery{}, "health:failed health:failed ",
		},
		"a fault of the host is named once": {
			client.Agent{GPUs: []client.GPU{{Health: client.Faulty, Reason: "the driver: mismatch"}}}, client.Discovery{GPUProblem: "It fails: mismatch."}, "driver:failed ",
		},
		"GPUs out of use": {client.Agent{GPUs: []client.GPU{{Health: client.Disabled}, {Health: client.Quarantined}}}, client.Discovery{}, "health:info health:failed "},
	} {
		c.agent.Discovery = &c.found
		d := Diagnose(Facts{Server: "s", Examined: true, Tasks: discovered, Agents: []client.Agent{c.agent}})
		assert.Equal(t, c.want, results(d.Agents[0].Findings), name)
	}
}

func TestAnAgentThatLeavesDuringTheCheckFailsIt(t *testing.T) {
	d := Diagnose(Facts{Examined: true, Tasks: []client.SystemTask{{Kind: client.SystemTaskDiscover, Agent: "a", State: client.SystemTaskSkipped}}})
	assert.Equal(t, "agent:failed ", results(d.Agents[0].Findings))
}

func TestAServerThatAnswersIsNotTheOneOutOfReach(t *testing.T) {
	assert.Equal(t, "executor:info server:failed ", results(Diagnose(Facts{Server: "s", Unreachable: errors.New("refused")}).Checks))
	assert.Equal(t, "executor:info master:failed ", results(Diagnose(Facts{Server: "s", Unreachable: &client.Error{}}).Checks))
}

func TestTheAdviceToEnableAnIndexNamesItsHost(t *testing.T) {
	assert.Contains(t, enableFix("gpu-1", "0"), "`tfmesos gpus enable gpu-1/0`")
	assert.Contains(t, enableFix("gpu-1", "GPU-a"), "`tfmesos gpus enable GPU-a`")
}
