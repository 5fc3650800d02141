package main

import (
	"testing"

	mesos "github.com/mesos/mesos-go/api/v0/mesosproto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
)

func (e *executor) control(control *pb.Control) {
	data, err := proto.Marshal(control)
	require.NoError(e.t, err)
	e.tell(append([]byte{}, data...))
}

func (e *executor) tell(data []byte) {
	e.Send("FrameworkToExecutorMessage", &mesos.FrameworkToExecutorMessage{
		SlaveId: fixture.AgentID, FrameworkId: fixture.FrameworkID, ExecutorId: &mesos.ExecutorID{Value: new("executor")}, Data: data,
	})
}

func member() *pb.Launch {
	return &pb.Launch{Cmd: "echo ran", Check: pb.Check_CHECK_OFF, AwaitStart: true}
}

func TestAMemberWaitsThroughAnAgentRestart(t *testing.T) {
	e := start(t, nil)
	e.launch(member())
	assert.True(t, e.expect(driver.Starting).Ready)
	e.Stop()
	e.Start()
	assert.Empty(t, e.Reregister().Updates, "the command has not started")

	e.control(&pb.Control{Start: true})
	e.control(&pb.Control{Start: true})
	e.expect(driver.Running)
	e.expect(driver.Finished)
	assert.Equal(t, "ran", e.line())
	assert.Empty(t, e.line(), "it ran once")
}

func TestAStartMayOvertakeItsTask(t *testing.T) {
	e := start(t, nil)
	e.control(&pb.Control{Start: true})
	e.launch(member())
	e.expect(driver.Starting)
	e.expect(driver.Running)
	e.expect(driver.Finished)
}

func TestAWaitingMemberEndsWithoutRunning(t *testing.T) {
	for cause, stop := range map[string]func(*executor){
		"killed":   (*executor).kill,
		"shutdown": func(e *executor) { e.Send("ShutdownExecutorMessage", &mesos.ShutdownExecutorMessage{}) },
	} {
		e := start(t, nil)
		launch := member()
		launch.Gpus = lockedGPUs(t, 0)
		e.launch(launch)
		e.expect(driver.Starting)
		assert.Len(t, busy(t, launch.Gpus), 1)
		e.control(&pb.Control{})
		e.tell([]byte("\xff"))
		stop(e)
		outcome := e.expect(driver.Killed).Outcome
		assert.Equal(t, cause, outcome.Cause)
		assert.Nil(t, outcome.ExitCode)
		assert.Empty(t, busy(t, launch.Gpus))
		assert.Empty(t, e.line())
	}
}

// jaxStandIn finds its plugins and cluster types as JAX does.
var jaxStandIn = map[string]string{
	"jax/__init__.py":         "import jax_plugins",
	"jax/_src/clusters.py":    "class ClusterEnv: pass",
	"jax_plugins/xla_cuda.py": "",
}

func TestJAXLearnsOfItsGangAndKeepsItsPlugins(t *testing.T) {
	e, site := start(t, nil), t.TempDir()
	for name, text := range jaxStandIn {
		fixture.WriteFile(t, site+"/"+name, text)
	}
	e.run(&pb.Launch{
		Env: map[string]string{"PYTHONPATH": site, "TFMESOS_DISTRIBUTED": "1", "JAX_PROCESS_ID": "2", "JAX_NUM_PROCESSES": "3"},
		Args: []string{"python3", "-c", `
import jax._src.clusters, jax_plugins.xla_cuda
gang, = jax._src.clusters.ClusterEnv.__subclasses__()
print(gang.is_env_present(), gang.get_process_id(), gang.get_process_count())`},
	})
	assert.Equal(t, "True 2 3", e.line(), e.stderr())
	e.expect(driver.Finished)
}
