package main

import (
	"debug/elf"
	"os"
	"os/exec"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tfmesos/tfmesos/proto"
)

func TestVersion(t *testing.T) {
	output, err := exec.Command(binary, "--version").Output()
	require.NoError(t, err)
	assert.Equal(t, "tfmesos-executor dev\n", string(output))
}

func TestRunByHand(t *testing.T) {
	cmd := exec.Command(binary)
	cmd.Env = []string{}
	output, _ := cmd.CombinedOutput()
	assert.Equal(t, 2, cmd.ProcessState.ExitCode())
	assert.Contains(t, string(output), "tfmesos submit")
}

func TestBinaryIsStaticAndSmall(t *testing.T) {
	file, err := elf.Open(binary)
	require.NoError(t, err)
	defer file.Close()
	assert.Nil(t, file.Section(".interp"))

	info, err := os.Stat(binary)
	require.NoError(t, err)
	t.Logf("%.1f MiB on disk", float64(info.Size())/(1<<20))
	assert.LessOrEqual(t, info.Size(), int64(16<<20))
}

func TestMemoryStaysSmallUnderALongLog(t *testing.T) {
	e := start(t, nil)
	e.run(&pb.Launch{Cmd: "head -c 50000000 /dev/zero >&2; echo written; exec sleep 600"})
	require.Equal(t, "written", e.line())
	e.assertSmall()
}

func (e *executor) assertSmall() {
	t := e.t
	t.Helper()
	process, err := procfs.NewProc(e.process.Pid)
	require.NoError(t, err)
	status, err := process.NewStatus()
	require.NoError(t, err)
	t.Logf("%.1f MiB resident at the peak", float64(status.VmHWM)/(1<<20))
	assert.LessOrEqual(t, status.VmHWM, uint64(20<<20))
}
