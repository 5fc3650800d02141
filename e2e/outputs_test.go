package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// loseSandboxes leaves a server that has been restarted with no sandbox to read: on Mesos, with no agent.
func (s *server) loseSandboxes() {
	s.stop(syscall.SIGTERM)
	if m := s.cluster.mesos; m != nil {
		m.agents[0].stop(syscall.SIGKILL)
	} else {
		require.NoError(s.t, os.RemoveAll(filepath.Join(s.cluster.dir, "tfmesos-data", "cluster")))
	}
	s.restart()
}

func TestResultsOutliveTheirSandboxAndTheirRecord(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses, onMesos}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.copying().serve()
		ada, bob := s.user("ada"), s.user("bob")
		train := c.unchecked("/train", `echo one; echo two; echo three; cd "$TFMESOS_OUTPUT_DIR"; mkdir ckpt; echo model$N >ckpt/3; ln -s ckpt/3 latest`).
			with("tfmesos.sweep", app{"N": []int{0, 1}})
		job := ada("submit", "--wait", "--output", "json", c.files(train)[0]).expect(0).jobs()[0]
		awaitSaved(t, job)
		s.loseSandboxes()

		assert.Equal(t, "two\nthree\n", ada("logs", "/train", "--experiment", "1", "--tail", "2").expect(0).stdout.String())
		assert.Equal(t, "one\ntwo\nthree\n", ada("logs", "/train", "--experiment", "0", "-f").expect(0).stdout.String())
		fetch := func(to string) {
			assert.Contains(t, ada("outputs", "/train").expect(0).stdout.String(), "1/ckpt/3")
			ada("outputs", "/train", to, "--experiment", "1", "--run", job.Run).expect(0)
			assert.Equal(t, "model1\n", read(t, c.dir, to, "latest"))
			assert.Equal(t, "model0\n", ada("cp", "/train:latest", "-", "--experiment", "0").expect(0).stdout.String())
			for _, args := range [][]string{{"outputs", "/train"}, {"outputs", "/train", "stolen"}, {"cp", "/train:0/latest", "-"}, {"outputs", "/train", "--delete"}} {
				assert.Empty(t, bob(args...).expect(2).stdout.String(), args)
			}
			assert.NotContains(t, bob("outputs").expect(0).stdout.String(), "/train")
		}
		fetch("first")

		s.stop(syscall.SIGTERM)
		s.args = append(s.args, "--keep-for", "1ms")
		s.restart()
		s.awaitOutput("pruned 2 finished runs")
		fetch("second")
		assert.Contains(t, ada("logs", "/train").expect(2).stderr.String(), "has been pruned; for its outputs and logs, see tfmesos outputs /train")

		// As after an upgrade from a server that kept no such list.
		s.stop(syscall.SIGTERM)
		require.NoError(t, os.Remove(filepath.Join(c.dir, "tfmesos-data", "results.jsonl")))
		s.restart()
		await(t, "the folder to be found again", func() bool { return ada("outputs", "/train").wait() == 0 })
		ada("outputs", "/train", "--delete").expect(0)
		assert.NoDirExists(t, job.OutputDir)
		assert.Contains(t, ada("outputs", "/train").expect(2).stderr.String(), "at the request of ada")
	})
}

func TestAnAttemptsLogIsKeptWhileItsRunGoesOn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve()
	s.submit(c.unchecked("/web", `[ -e "$TFMESOS_OUTPUT_DIR/ran" ] || { touch "$TFMESOS_OUTPUT_DIR/ran"; echo crashed; exit 1; }; sleep 600`).
		with("tfmesos.restart", "always"))
	job := s.awaitJob("/web", "to restart", func(job client.Job) bool { return job.Tasks[0].Number == 2 })
	awaitFile(t, filepath.Dir(job.OutputDir), ".tfmesos", filepath.Base(job.OutputDir), "tfmesos", job.Run+".worker-0.1.stdout")
	s.loseSandboxes()
	assert.Equal(t, "crashed\n", s.run("logs", "/web", "--attempt", "1").expect(0).stdout.String())
}

// heldBody passes on its first bytes, and then waits for its request to end.
type heldBody struct {
	io.ReadCloser
	left int64
	res  *http.Response
	sent *atomic.Int64
	cut  <-chan struct{}
}

func (b *heldBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		select {
		case <-b.res.Request.Context().Done():
		case <-b.cut:
		}
		return 0, io.ErrUnexpectedEOF
	}
	n, err := b.ReadCloser.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	b.sent.Add(int64(n))
	return n, err
}

func TestACopyGoesOnAfterCtrlCAndAfterARestart(t *testing.T) {
	t.Parallel()
	const size, step = 10 << 20, 4 << 20
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve()
	s.submit(c.unchecked("/a", fmt.Sprintf(`head -c %d /dev/urandom | tee "$TFMESOS_OUTPUT_DIR/model" >"$MESOS_SANDBOX/old"; touch -d 2020-01-01 "$MESOS_SANDBOX/old"`, size)).
		with("tfmesos.keepWorkDir", false))
	model := read(t, s.result("/a", client.Succeeded).OutputDir, "model")

	address, err := url.Parse(s.api.URL())
	require.NoError(t, err)
	var sent atomic.Int64
	cut, forward := make(chan struct{}), httputil.NewSingleHostReverseProxy(address)
	forward.FlushInterval, forward.ModifyResponse = -1, func(res *http.Response) error {
		if res.Header.Get("Content-Type") == "application/x-tar" {
			res.Body = &heldBody{res.Body, step, res, &sent, cut}
		}
		return nil
	}
	forward.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(forward)
	t.Cleanup(proxy.Close)

	for dest, args := range map[string][]string{"out/model": {"outputs", "/a", "out"}, "in/old": {"cp", "/a:old", "in/"}} {
		sent.Store(0)
		args = append(args, "--server", proxy.URL)
		arrived := func(steps int64) {
			await(t, "a part of the file", func() bool {
				parts, _ := filepath.Glob(filepath.Join(c.dir, filepath.Dir(dest), ".tfmesos-partial-*", "[0-9a-f]*"))
				info, err := os.Stat(append(parts, "")[0])
				return err == nil && info.Size() > steps*(step-8192)
			})
		}
		copying := c.run(args...)
		arrived(1)
		copying.pressCtrlC()
		assert.Contains(t, copying.expect(1).stderr.String(), "run the same command again")
		assert.NoFileExists(t, filepath.Join(c.dir, dest))

		copying = c.run(args...)
		arrived(2)
		s.stop(syscall.SIGKILL)
		cut <- struct{}{}
		copying.awaitOutput("trying to go on")
		s.restart()
		copying.expect(0)
		assert.True(t, model == read(t, c.dir, dest), dest)
		assert.Less(t, sent.Load(), int64(size+size/100), dest)
	}
}

func TestTheOperatorLimitsWhatIsKept(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onProcesses, agentGPUs{})
	assert.Contains(t, c.run("serve", "--artifacts", "s3://bucket").expect(2).stderr.String(), "not in S3")
	require.NoError(t, os.Mkdir(filepath.Join(c.dir, "code"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, "code", "note"), []byte("uploaded"), 0o644))
	s := c.serve()
	gate := s.submit(c.unchecked("/gate", untilReleased))[0]
	big := c.unchecked("/big", `cat note; head -c 2000000 /dev/zero >"$TFMESOS_OUTPUT_DIR/model"`).with("dependencies", []string{"/gate"})
	s.run("submit", "--upload", "code", c.files(big)[0]).expect(0)
	reconfigure := func(artifacts app) {
		s.stop(syscall.SIGTERM)
		s.args = append(s.args, "--config", c.config("config.json", app{"artifacts": artifacts.with("dir", filepath.Join(c.dir, "store"))}))
		s.restart()
	}

	reconfigure(app{"maxBytesPerUser": "1MiB"})
	release(t, gate.OutputDir)
	s.result("/big", client.Succeeded)
	assert.Equal(t, "uploaded", s.stdout("/big"), "the upload has moved")
	assert.FileExists(t, filepath.Join(c.dir, "store", "uploads", "key"))
	small := c.unchecked("/small", `echo result >"$TFMESOS_OUTPUT_DIR/result"`)
	assert.Contains(t, s.run("submit", c.files(small)[0]).expect(2).stderr.String(), "--delete")
	s.run("outputs", "/big", "--delete").expect(0)
	assert.Contains(t, s.run("status", "/big").expect(0).stdout.String(), "at the request of the operator")
	reader := c.unchecked("/reader", untilReleased)
	assert.Contains(t, s.run("submit", c.files(reader.with("dependencies", []string{"/big"}))[0]).expect(2).stderr.String(), "no longer kept")
	jobs := s.submit(small, reader.with("dependencies", []string{"/small"}))
	assert.Equal(t, filepath.Join(c.dir, "store", "output"), filepath.Dir(jobs[0].OutputDir))
	s.awaitRunning("/reader")
	assert.Contains(t, s.run("outputs", "/small", "--delete").expect(2).stderr.String(), "job /reader needs")
	assert.Contains(t, s.run("outputs", "/reader", "--delete").expect(2).stderr.String(), "still writes")

	reconfigure(app{"keepFor": "1ms"})
	s.awaitOutput("removed the results of run " + gate.Run)
	assert.Contains(t, s.run("outputs", "/gate").expect(2).stderr.String(), "since artifacts.keepFor is 1ms")
	assert.Contains(t, s.run("status", "/small").expect(0).stdout.String(), "kept until")
	assert.Equal(t, "result\n", read(t, jobs[0].OutputDir, "result"))
	release(t, jobs[1].OutputDir)
	s.awaitOutput("removed the results of run " + jobs[0].Run)
	assert.NoDirExists(t, jobs[0].OutputDir)
}
