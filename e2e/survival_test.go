package e2e

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// unchecked returns a job that starts quickly.
func (c *cluster) unchecked(id, cmd string) app {
	return c.app(id, cmd, 0).with("tfmesos.check", "off")
}

func (c *cluster) smallDataDisk(t *testing.T, size string) (fill func() (empty func())) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to mount a small disk")
	}
	return smallDisk(t, filepath.Join(c.dir, "tfmesos-data"), size)
}

func (s *server) awaitReadiness(want int) {
	s.t.Helper()
	await(s.t, fmt.Sprint("/readyz to give ", want), func() bool {
		status, _ := s.fetchText("/readyz", "")
		return status == want
	})
}

func (s *server) refusesToStore(a app, says string) {
	s.t.Helper()
	assert.Contains(s.t, s.run(append([]string{"submit"}, s.cluster.files(a)...)...).expect(3).stderr.String(), says)
	s.run("status", a["id"].(string)).expect(2)
	s.awaitReadiness(http.StatusServiceUnavailable)
	status, _ := s.fetchText("/healthz", "")
	assert.Equal(s.t, http.StatusOK, status)
}

// ranOnce waits for a job to succeed at its first attempt.
func (s *server) ranOnce(id string) client.Job {
	s.t.Helper()
	job := s.result(id, client.Succeeded)
	for _, task := range job.Tasks {
		assert.Empty(s.t, task.Earlier)
	}
	return job
}

func TestAFullDiskRefusesNewJobsAndCostsTheOthersNothing(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	fill := c.smallDataDisk(t, "48m")
	s := c.serve("--output-root", filepath.Join(c.dir, "output"))
	s.submit(c.unchecked("/runs", untilReleased), c.unchecked("/hog", untilReleased))
	s.submit(c.unchecked("/waits", "true").with("dependencies", []string{"/runs"}))
	runs := s.awaitRunning("/runs")
	s.awaitRunning("/hog")

	empty := fill()
	s.refusesToStore(c.unchecked("/new", "true"), "is full")
	s.run("kill", "/hog").expect(0)
	s.result("/hog", client.Killed)
	release(t, runs.OutputDir)
	s.ranOnce("/runs")
	s.awaitReason("/waits", "is full")

	empty()
	s.awaitReadiness(http.StatusOK)
	s.submit(c.unchecked("/new", "true"))
	s.ranOnce("/waits")
	s.ranOnce("/new")
}

func TestAFullDiskUnderTheOutputRootRefusesNewJobs(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	fill := c.smallDataDisk(t, "8m")
	s := c.serve("--data", filepath.Join(c.dir, "elsewhere"), "--output-root", filepath.Join(c.dir, "tfmesos-data"))
	empty := fill()
	s.refusesToStore(c.unchecked("/new", "true"), "is full")
	empty()
	s.awaitReadiness(http.StatusOK)
}

func TestACrashLoopWithAnUploadDoesNotFillTheDisk(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	c.smallDataDisk(t, "80m")
	s := c.serve()
	data := make([]byte, 4<<20)
	_, _ = rand.Read(data)
	require.NoError(t, os.Mkdir(filepath.Join(c.dir, "code"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, "code", "weights"), data, 0o644))
	loop := c.unchecked("/loop", "echo failing; exit 1").with("instances", 2).with("backoffSeconds", 0).
		with("tfmesos.restart", "on-failure").with("tfmesos.retries", 9)
	s.run(append([]string{"submit", "--upload", "code"}, c.files(loop)...)...).expect(0)

	for _, task := range s.result("/loop", client.Failed).Tasks {
		for _, attempt := range append(task.Earlier, task.Attempt) {
			assert.Equal(t, "exit-code", attempt.Cause, attempt.Reason)
		}
		log, _, err := s.api.Log(t.Context(), task.Earlier[0].ID, client.Stdout, 0)
		require.NoError(t, err)
		assert.Equal(t, "failing\n", string(log))
		notes, _ := filepath.Glob(filepath.Join(c.dir, "tfmesos-data/cluster/slaves/*/frameworks/*/executors", task.Earlier[0].ID, "runs/latest/tfmesos-removed.txt"))
		require.Len(t, notes, 1)
		assert.Contains(t, read(t, notes[0]), "upload")
	}
}

func TestARemovedDataFolderRefusesJobsUntilItIsThereAgain(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	s, data := c.serve("--output-root", filepath.Join(c.dir, "output")), filepath.Join(c.dir, "tfmesos-data")
	s.submit(c.unchecked("/runs", untilReleased))
	runs := s.awaitRunning("/runs")

	require.NoError(t, os.RemoveAll(data))
	s.refusesToStore(c.unchecked("/new", "true"), "has been removed")
	release(t, runs.OutputDir)
	s.awaitOutput("scheduling resumes as soon as it can") // the result could not be stored
	assert.Contains(t, s.run("kill", "/runs").expect(3).stderr.String(), "has been removed")
	assert.NoDirExists(t, data)

	require.NoError(t, os.Mkdir(data, 0o711))
	s.awaitReadiness(http.StatusOK)
	s.ranOnce("/runs")
	s.submit(c.unchecked("/new", "true"))
	s.ranOnce("/new")
	s.stop(syscall.SIGKILL)
	s.restart()
	s.ranOnce("/runs")
	s.ranOnce("/new")
}

func TestRemovedPartsOfTheDataFolderAreMadeAgain(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{count: 1})
	s := c.serve()
	s.submit(c.app("/before", "true", 1).with("tfmesos.check", "off"))
	awaitSaved(t, s.ranOnce("/before"))
	for _, part := range []string{"cluster", "output", "simulated"} {
		require.NoError(t, os.RemoveAll(filepath.Join(c.dir, "tfmesos-data", part)))
	}
	s.submit(c.app("/after", "echo again", 1).with("tfmesos.check", "off"))
	s.ranOnce("/after")

	s.stop(syscall.SIGTERM)
	s.restart()
	assert.Equal(t, "again\n", s.stdout("/after"), "the agent has kept its id")
}

func TestStoppingTheServerCostsAJobNothing(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve()
	s.submit(c.unchecked("/train", untilReleased).with("tfmesos.lostRetries", 1), c.unchecked("/once", untilReleased).with("tfmesos.restart", "never"))
	once := s.awaitRunning("/once")
	awaitFile(t, once.OutputDir, "starts")
	for range 6 {
		s.awaitRunning("/train")
		s.stop(syscall.SIGTERM)
		s.expect(0)
		s.restart()
	}
	release(t, s.awaitRunning("/train").OutputDir)
	earlier := s.result("/train", client.Succeeded).Tasks[0].Earlier
	require.Len(t, earlier, 6)
	for _, attempt := range earlier {
		assert.Equal(t, []string{"server-restarted", "the server was restarted"}, []string{attempt.Cause, attempt.Reason})
	}
	assert.Contains(t, s.result("/once", client.Failed).Reason, "the server was restarted")
	assert.Equal(t, "start\n", read(t, once.OutputDir, "starts"))
}

// serveThrough starts a server from a shell script, in which "$@" is its command, and does not read its log.
func (c *cluster) serveThrough(script string, files ...*os.File) *server {
	address := "127.0.0.1:" + freePort(c.t)
	cmd := exec.Command("sh", append([]string{"-c", script, "sh", filepath.Join(binDir, "tfmesos"), "serve", "--listen", address}, c.flags...)...)
	cmd.Dir, cmd.ExtraFiles = c.dir, files
	s := &server{cluster: c, process: start(c.t, cmd)}
	var err error
	s.api, err = client.New(address)
	require.NoError(c.t, err)
	await(c.t, "the server", func() bool { _, err := s.api.Jobs(context.Background()); return err == nil })
	return s
}

// floodLog has the server log about a megabyte, for jobs that never run.
func (s *server) floodLog(id string) {
	s.submit(s.cluster.app(id+strings.Repeat("x", 50), "true", 1).with("tfmesos.array", 2500))
	s.run("kill", id+strings.Repeat("x", 50)).expect(0)
}

func (s *server) metric(name string) float64 {
	_, scraped := s.fetchText("/metrics", "")
	_, rest, _ := strings.Cut(scraped, "\ntfmesos_"+name+" ")
	value, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	require.NoError(s.t, err)
	return value
}

func TestTheServerGoesOnWhateverBecomesOfItsLog(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	s := c.serveThrough(`exec "$@" 2>&3 3>&-`, writer)
	s.floodLog("/a")
	dropped := s.metric("log_lines_dropped_total")
	assert.Positive(t, dropped)
	for lines := bufio.NewScanner(reader); !strings.Contains(lines.Text(), fmt.Sprintf("dropped %.0f lines", dropped)); {
		require.True(t, lines.Scan())
	}

	require.NoError(t, reader.Close())
	require.NoError(t, s.cmd.Process.Signal(syscall.SIGHUP))
	s.submit(c.unchecked("/signals", "grep SigIgn /proc/self/status"))
	s.ranOnce("/signals")
	assert.Regexp(t, `^SigIgn:\s0{7}[01][08]0{7}\s*$`, s.stdout("/signals"), "only glibc's own signals, as under make")
	assert.Greater(t, s.metric("log_lines_dropped_total"), dropped)
	s.stop(syscall.SIGTERM)
	require.NoError(t, writer.Close())

	reader, writer, err = os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	defer writer.Close()
	s = c.serveThrough(`exec "$@" 2>&3 3>&-`, writer)
	s.floodLog("/b")
	s.stop(syscall.SIGTERM)
	s.expect(0)
}

func (s *server) dial() net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.api.URL(), "http://"))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

func TestClientsThatReadNothingAreDroppedAndOthersServed(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	s, labels := c.serve(), app{}
	for i := range 100 {
		labels[fmt.Sprint("L", i)] = strings.Repeat("x", 1000)
	}
	var apps []app
	for i := range 20 {
		apps = append(apps, c.app(fmt.Sprint("/job", i), "true", 1).with("labels", labels))
	}
	s.submit(apps...)
	for range 40 {
		conn := s.dial()
		require.NoError(t, conn.(*net.TCPConn).SetReadBuffer(4096))
		_, err := io.WriteString(conn, strings.Repeat("GET /v1/jobs HTTP/1.1\r\nHost: localhost\r\n\r\n", 4))
		require.NoError(t, err)
	}
	s.submit(c.unchecked("/meanwhile", "true"))
	s.ranOnce("/meanwhile")
	// The last 16 have the whole timeout, which the tests of package stall cover.
	await(t, "clients to be dropped", func() bool { return s.metric("stalled_clients_dropped_total") >= 24 })
}

func TestFewDescriptorsFailNoExperiment(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serveThrough(`ulimit -n 256 && exec "$@"`)
	for range 270 {
		s.dial()
	}
	// More at once than the server has descriptors for.
	s.submit(c.unchecked("/sweep", "true").with("cpus", 0.1).with("mem", 64).with("tfmesos.array", 30))
	s.ranOnce("/sweep")
	assert.Contains(t, s.stderr.String(), "has room for only 26 tasks at once")
}

// awaitSaved returns the folder in which an ended job's record and logs wait until it is pruned.
func awaitSaved(t *testing.T, job client.Job) string {
	dir := filepath.Join(filepath.Dir(job.OutputDir), ".tfmesos", filepath.Base(job.OutputDir))
	awaitFile(t, dir, "tfmesos", "result.json")
	return dir
}

func TestAPrunedJobsFolderSaysWhereItCameFrom(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		sweep := c.unchecked("/sweep", "echo rate $LR # s3cret").with("env.KEY", "s3cret").with("tfmesos.sweep", app{"LR": []int{1, 2}, "TOKEN": []string{"s3cret"}})
		s.submit(sweep, sweep.with("id", "/older"))
		jobs := []client.Job{s.result("/sweep", client.Succeeded), s.result("/older", client.Succeeded)}
		awaitSaved(t, jobs[0])
		assert.NoDirExists(t, filepath.Join(jobs[0].OutputDir, "tfmesos"), "a job that depends on it would find that among the results")
		require.NoError(t, os.RemoveAll(awaitSaved(t, jobs[1]))) // as if an older server had ended it

		s.stop(syscall.SIGTERM)
		s.process = c.run(append(s.args, "--keep-for", "1ms")...)
		s.awaitOutput("pruned 4 finished runs")
		for _, job := range jobs {
			kept := filepath.Join(job.OutputDir, "tfmesos")
			var list client.JobList
			require.NoError(t, json.Unmarshal([]byte(read(t, kept, "result.json")), &list))
			assert.Equal(t, []string{job.ID, job.Run, "2"}, []string{list.Jobs[0].ID, list.Jobs[0].Run, list.Jobs[0].Experiments[1].Params["LR"]})
			assert.NotContains(t, read(t, kept, "result.json")+read(t, kept, "experiments.csv"), "s3cret")
			assert.Equal(t, "rate 2\n", read(t, kept, "1.worker-0.1.stdout"))
		}
	})
}

// BenchmarkIdleAgents reports the CPU time that a server with nothing to do takes each second.
func BenchmarkIdleAgents(b *testing.B) {
	for _, agents := range []int{1, 64} {
		b.Run(fmt.Sprint(agents), func(b *testing.B) {
			s := newCluster(b, onProcesses, agentGPUs{count: 4}).serve("--agents", fmt.Sprint(agents))
			cpu := func() (total time.Duration) {
				threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.cmd.Process.Pid))
				for _, file := range threads {
					nanoseconds, err := strconv.ParseInt(strings.Fields(read(b, file))[0], 10, 64)
					require.NoError(b, err)
					total += time.Duration(nanoseconds)
				}
				return total
			}
			time.Sleep(30 * time.Second) // for each agent's installation and discovery
			before := cpu()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			b.ReportMetric(float64(cpu()-before)/float64(time.Millisecond)/float64(b.N), "CPU-ms/s")
		})
	}
}
