package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

var (
	outputMB    = flag.Int("output-mb", 5000, "the size of BenchmarkOutputs's large file; it needs three times that on the disk")
	outputFiles = flag.Int("output-files", 50_000, "how many small files BenchmarkOutputs copies")
)

// BenchmarkOutputs times a task's outputs from its command's end to the server, and from there to a client.
// The baseline is one curl that fetches the same files from the agent. Both start with nothing left to write to the disk.
func BenchmarkOutputs(b *testing.B) {
	b.Run("large", func(b *testing.B) {
		benchmarkOutputs(b, fmt.Sprintf("head -c %d000000 /dev/urandom >model", *outputMB))
	})
	b.Run("small", func(b *testing.B) {
		benchmarkOutputs(b, fmt.Sprintf(`text=$(printf %%01000d 0); for i in $(seq %d); do echo "$i $text" >$i; done`, *outputFiles))
	})
}

func benchmarkOutputs(b *testing.B, write string) {
	m := startMesos(b)
	m.addAgent("localhost", "cpus:8;mem:8192", "")
	c := &cluster{t: b, kind: onMesos, dir: scratch(b), mesos: m, flags: []string{"--master", m.master.address}}
	s, w := c.serve(), stopwatch{}
	var clientKiB int64
	for b.Loop() {
		// The files enter the output folder last, so that no copy begins before the clock does.
		s.submit(c.unchecked("/a", `cd "$MESOS_SANDBOX"; mkdir made; cd made; `+write+`; cd ..; mkfifo go; read <go; mv made "$TFMESOS_OUTPUT_DIR"`).
			with("tfmesos.keepWorkDir", false))
		sandboxes, err := filepath.Glob(filepath.Join(m.dir, "*/slaves/*/frameworks/*/executors", s.awaitRunning("/a").Tasks[0].ID, "runs/latest"))
		require.NoError(b, err)
		awaitFile(b, sandboxes[0], "go")

		outputs, fetched := filepath.Join(sandboxes[0], "made"), filepath.Join(c.dir, "made")
		files, err := os.ReadDir(outputs)
		require.NoError(b, err)
		_, onAgent, _ := strings.Cut(outputs, "/frameworks/")
		var list strings.Builder
		for _, file := range files {
			fmt.Fprintf(&list, "url = \"http://%s/files/download?path=%s/%s\"\noutput = \"%s/%[3]s\"\n",
				m.agents[0].address, "/frameworks/"+onAgent, file.Name(), fetched)
		}
		require.NoError(b, os.WriteFile(filepath.Join(c.dir, "urls"), []byte(list.String()), 0o644))
		compareAndRemove := func() {
			mustRun(b, "diff", "--recursive", "--brief", outputs, fetched)
			require.NoError(b, os.RemoveAll(fetched))
			syscall.Sync()
		}
		syscall.Sync()
		w.timeCommand(b, "curl", c.dir, "curl", "--silent", "--show-error", "--fail", "--noproxy", "*", "--create-dirs", "--config", "urls")
		compareAndRemove()

		fetch := exec.Command(filepath.Join(binDir, "tfmesos"), "outputs", "--server", s.api.URL(), "/a", c.dir)
		w.time("both", func() {
			w.time("to-server", func() {
				require.NoError(b, os.WriteFile(filepath.Join(sandboxes[0], "go"), []byte("\n"), 0))
				job, err := s.api.Wait(b.Context(), "/a")
				require.NoError(b, err)
				require.Equal(b, client.Succeeded, job.State, job.Reason)
			})
			w.time("to-client", func() {
				said, err := fetch.CombinedOutput()
				require.NoError(b, err, "%s", said)
			})
		})
		outputs = filepath.Join(sandboxes[0], tfmesospb.SandboxOutput, "made")
		clientKiB = max(clientKiB, fetch.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		compareAndRemove()
		s.run("outputs", "/a", "--delete").expect(0)
		require.NoError(b, os.RemoveAll(outputs))
	}
	w.report(b, "curl")
	serverKiB, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(read(b, "/proc", fmt.Sprint(s.cmd.Process.Pid), "status"))[1])
	require.NoError(b, err)
	b.ReportMetric(float64(serverKiB)/1024, "server-MiB")
	b.ReportMetric(float64(clientKiB)/1024, "client-MiB")
}
