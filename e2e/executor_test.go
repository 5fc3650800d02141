package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheExecutorIsSmallOnDisk(t *testing.T) {
	file, err := os.Stat(filepath.Join(binDir, "tfmesos-executor"))
	require.NoError(t, err)
	assert.LessOrEqual(t, file.Size(), int64(16<<20))
}

// BenchmarkExecutorMemory reports the executor's peak memory after it has listed
// TensorFlow's devices and passed on 50 MiB of stderr. The command reads it from /proc.
func BenchmarkExecutorMemory(b *testing.B) {
	c := newCluster(b, onDocker, agentGPUs{count: 2})
	job := c.app("/loud", `dd if=/dev/zero bs=1M count=50 >&2; grep VmHWM /proc/1/status > "$TFMESOS_OUTPUT_DIR/peak"`, 2).withTensorFlow(b)
	s := c.serve()
	peak := 0.0
	for b.Loop() {
		dir := s.result(s.submit(job)[0].ID, "succeeded").OutputDir
		kib, err := strconv.ParseFloat(strings.Fields(read(b, dir, "peak"))[1], 64)
		require.NoError(b, err)
		peak = max(peak, kib/1024)
	}
	b.ReportMetric(peak, "peak-MiB")
}
