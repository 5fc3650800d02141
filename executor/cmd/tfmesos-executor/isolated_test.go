package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
)

// isolated returns a launch that sees four nodes and can open nvidia1 and nvidia3.
func isolated(t *testing.T, count uint32, tf fixture.TensorFlow) *pb.Launch {
	launch := checked(t, tf)
	launch.Gpus, launch.IsolatedGpus = nil, count
	launch.Cmd, launch.Args = "", []string{"sh", "-c", `echo "$NV_GPU $CUDA_VISIBLE_DEVICES"`}
	launch.Simulation = &pb.Simulation{DevDir: fixture.Dev(t, 1, 3), DriverDir: fixture.Driver(t, 0, 1, 2, 3)}
	fixture.WriteFile(t, filepath.Join(launch.Simulation.DriverDir, "lib64/libsimulated_gpu.so"), "")
	for _, forbidden := range []string{"nvidia0", "nvidia2"} {
		require.NoError(t, os.Mkdir(filepath.Join(launch.Simulation.DevDir, forbidden), 0o755))
	}
	return launch
}

func TestIsolatedGPUsAreNamedAndReported(t *testing.T) {
	want := []string{fixture.UUID(1), fixture.UUID(3)}
	list := strings.Join(want, ",")
	for _, check := range []pb.Check{pb.Check_CHECK_ENFORCE, pb.Check_CHECK_OFF} {
		e := start(t, nil)
		launch := isolated(t, 2, fixture.TensorFlow{
			Devices:  []fixture.Device{fixture.GPU(0, fixture.BusID(1)), fixture.GPU(1, fixture.BusID(3))},
			OnImport: "assert os.environ['CUDA_VISIBLE_DEVICES'] == '" + list + "'",
		})
		launch.Check = check
		e.launch(launch)
		first := e.expect(driver.Starting)
		assert.Equal(t, want, first.IsolatedGpus)
		assert.Equal(t, check == pb.Check_CHECK_OFF, first.Listing == nil)
		e.expect(driver.Running)
		assert.Equal(t, want, e.expect(driver.Finished).IsolatedGpus)
		assert.Equal(t, list+" "+list, e.line())
	}
}

func TestIsolatedGPUsWithNoUUID(t *testing.T) {
	e := start(t, nil)
	launch := isolated(t, 2, fixture.TensorFlow{})
	launch.Simulation.DriverDir = fixture.Driver(t)
	e.run(launch)
	dev := launch.Simulation.DevDir
	assert.Equal(t, []string{dev + "/nvidia1", dev + "/nvidia3"}, e.expect(driver.Finished).IsolatedGpus)
	assert.Equal(t, "0,1 0,1", e.line())
}

func TestIsolatedGPUsMustBeExactlyAsMany(t *testing.T) {
	for count, cause := range map[uint32]string{1: "extra-gpu", 3: "no-device-node"} {
		e := start(t, nil)
		e.launch(isolated(t, count, fixture.TensorFlow{}))
		last := e.expect(driver.Failed)
		assert.Equal(t, cause, last.Outcome.Cause)
		assert.Contains(t, last.Outcome.Reason, "can open 2")
		assert.Empty(t, last.IsolatedGpus)
		assert.Empty(t, e.line())
	}
}

func TestIsolatedGPUsAreChecked(t *testing.T) {
	e := start(t, nil)
	e.launch(isolated(t, 2, fixture.TensorFlow{Devices: []fixture.Device{fixture.CPU}}))
	e.expect(driver.Starting)
	last := e.expect(driver.Failed)
	assert.Equal(t, "missing-gpu", last.Outcome.Cause)
	assert.Len(t, last.IsolatedGpus, 2)
}
