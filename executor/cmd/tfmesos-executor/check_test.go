package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	pb "github.com/tfmesos/tfmesos/proto"
)

// checked returns a launch on the second of two simulated GPUs.
func checked(t *testing.T, tf fixture.TensorFlow) *pb.Launch {
	driver := fixture.Driver(t, 0, 1)
	fixture.WriteFile(t, filepath.Join(driver, "lib64/libsimulated_gpu.so"), "")
	return &pb.Launch{
		Cmd: `echo "$CUDA_VISIBLE_DEVICES$TF_CPP_MIN_LOG_LEVEL"`, KillGraceSeconds: forever,
		Gpus:       lockedGPUs(t, 1),
		Simulation: &pb.Simulation{DevDir: fixture.Dev(t, 0, 1), DriverDir: driver},
		Python:     []string{fixture.Python3(t), "-S"},
		Env:        map[string]string{"PYTHONPATH": tf.Install(t)},
	}
}

func TestTheListingIsReported(t *testing.T) {
	e := start(t, nil)
	e.launch(checked(t, fixture.TensorFlow{
		Devices: []fixture.Device{fixture.CPU, fixture.GPU(0, "<undefined>")}, Log: "chatter\n",
		OnImport: "assert os.environ['CUDA_VISIBLE_DEVICES'] == '" + fixture.UUID(1) + "' and os.path.exists('stderr')",
	}))
	listing := e.expect(driver.Starting).Listing
	require.Len(t, listing.Devices, 2)
	e.expect(driver.Running)
	assert.True(t, proto.Equal(listing, e.expect(driver.Finished).Listing))
	assert.Equal(t, fixture.UUID(1), e.line(), "the probe's own settings do not reach the command")
	assert.Empty(t, e.stderr())

	text, err := os.ReadFile(filepath.Join(e.sandbox, report.ListingFile))
	require.NoError(t, err)
	var written pb.Listing
	require.NoError(t, protojson.Unmarshal(text, &written))
	assert.True(t, proto.Equal(listing, &written))
}

func TestAMismatchForbidsTheCommand(t *testing.T) {
	e := start(t, nil)
	e.launch(checked(t, fixture.TensorFlow{Devices: []fixture.Device{fixture.CPU}, Log: "chatter\n"}))
	checked := e.expect(driver.Starting)
	assert.Len(t, checked.Listing.Devices, 1)
	assert.False(t, checked.Ready)
	outcome := e.expect(driver.Failed).Outcome
	assert.Equal(t, "missing-gpu", outcome.Cause)
	assert.Equal(t, "chatter\n", outcome.StderrTail)
	assert.Nil(t, outcome.ExitCode)
	assert.Empty(t, e.line())
}

func TestCheckReportRunsAnyway(t *testing.T) {
	e := start(t, nil)
	launch := checked(t, fixture.TensorFlow{})
	launch.Check = pb.Check_CHECK_REPORT
	e.launch(launch)
	note := e.expect(driver.Starting).Listing.Note
	assert.Contains(t, note, "lists no simulated GPU")
	e.expect(driver.Running)
	e.expect(driver.Finished)
	assert.Equal(t, "tfmesos: "+note+"\n", e.stderr())
}

func TestKillEndsTheCheck(t *testing.T) {
	e := start(t, nil)
	gate, open := e.gate()
	e.launch(checked(t, fixture.TensorFlow{OnImport: "import signal; signal.signal(15, signal.SIG_IGN); open('" + gate + "').read(); signal.pause()"}))
	open()
	e.kill()
	assert.Nil(t, e.expect(driver.Killed).Outcome.ExitCode)
	assert.Empty(t, e.line())
}

func TestBusyGPUs(t *testing.T) {
	gpus := lockedGPUs(t, 0, 1, 2)
	holder := start(t, nil)
	holder.run(&pb.Launch{Cmd: "exec sleep 600", Gpus: gpus[1:]})

	e := start(t, nil)
	e.launch(&pb.Launch{Cmd: "echo started", Gpus: gpus})
	outcome := e.decode(e.Update(), driver.Failed).Outcome
	assert.Equal(t, "gpu-busy", outcome.Cause)
	assert.Equal(t, []string{gpus[1].Id, gpus[2].Id}, outcome.BusyGpus)
	assert.Empty(t, busy(t, gpus[:1]))
}

func TestCheckOnly(t *testing.T) {
	for state, devices := range map[driver.State][]fixture.Device{
		driver.Finished: {fixture.GPU(0, "<undefined>")},
		driver.Failed:   {fixture.CPU},
	} {
		e := start(t, nil, "--", "echo", "started")
		launch := checked(t, fixture.TensorFlow{Devices: devices})
		launch.Cmd, launch.CheckOnly = "", true
		e.launch(launch)
		e.expect(driver.Starting)
		last := e.expect(state)
		assert.Len(t, last.Listing.Devices, 1)
		assert.Nil(t, last.Outcome.ExitCode)
		assert.Empty(t, e.line())
	}
}
