package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// excess is a job file that is past a limit: its start, a piece that is repeated, and its end.
type excess struct {
	name, start, piece string
	times              int
	end, says          string
}

var excesses = []excess{
	{"100MB", `{"id": "a", "cmd": "`, strings.Repeat("a", 1000), 100_000, `"}`, "larger than 4 MiB"},
	{"nesting", "", "[", 200_000, strings.Repeat("]", 200_000), "nested more than 64 deep"},
	{"instances", `{"id": "a", "cmd": "true", "instances": 2000000000}`, "", 0, "", "10000"},
	{"sweep", `{"id": "a", "cmd": "true", "tfmesos": {"sweep": {` + tenValuesEach(20) + `}}}`, "", 0, "", "experiments"},
}

func tenValuesEach(parameters int) string {
	var members []string
	for i := range parameters {
		members = append(members, fmt.Sprintf(`"P%d": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]`, i))
	}
	return strings.Join(members, ", ")
}

// write keeps the file out of this process's memory, which would count towards a child's peak.
func (e excess) write(c *cluster) string {
	file, err := os.Create(filepath.Join(c.dir, e.name+".json"))
	require.NoError(c.t, err)
	defer file.Close()
	w := bufio.NewWriter(file)
	_, _ = w.WriteString(e.start) // Flush reports a failure
	for range e.times {
		_, _ = w.WriteString(e.piece)
	}
	_, _ = w.WriteString(e.end)
	require.NoError(c.t, w.Flush())
	return file.Name()
}

func (e excess) refusedByValidate(c *cluster, path string) *process {
	p := c.run("validate", path).expect(2)
	assert.Contains(c.t, p.stderr.String(), e.says)
	return p
}

func (e excess) refusedByServer(s *server, path string) {
	file, err := os.Open(path)
	require.NoError(s.t, err)
	defer file.Close()
	res, err := http.Post(s.api.URL()+"/v1/jobs", "application/json", file)
	require.NoError(s.t, err)
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	require.NoError(s.t, err)
	assert.Contains(s.t, []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge}, res.StatusCode)
	assert.Contains(s.t, string(answer), e.says)
}

func TestInputPastALimitIsRefusedAndTheServerGoesOn(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve()
	for _, e := range excesses {
		path := e.write(c)
		e.refusedByValidate(c, path)
		e.refusedByServer(s, path)
	}
	s.result(s.submit(c.app("/after", "true", 0).with("tfmesos.check", "off"))[0].ID, client.Succeeded)
}

// BenchmarkRefusal reports the time of one refusal, and the peak memory of the whole process that refuses.
func BenchmarkRefusal(b *testing.B) {
	for _, e := range excesses {
		b.Run(e.name+"/validate", func(b *testing.B) {
			c := newCluster(b, onProcesses, agentGPUs{})
			path, peak := e.write(c), int64(0)
			for b.Loop() {
				peak = max(peak, e.refusedByValidate(c, path).cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			b.ReportMetric(float64(peak)/1024, "peak-MiB")
		})
		b.Run(e.name+"/server", func(b *testing.B) {
			c := newCluster(b, onProcesses, agentGPUs{})
			s, path := c.serve(), e.write(c)
			for b.Loop() {
				e.refusedByServer(s, path)
			}
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
			require.NoError(b, err)
			peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
			require.NoError(b, err)
			b.ReportMetric(peak/1024, "peak-MiB")
		})
	}
}
