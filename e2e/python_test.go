package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func needClientPython(t *testing.T) string {
	python := os.Getenv("TFMESOS_TEST_CLIENT")
	if python == "" {
		t.Skip("TFMESOS_TEST_CLIENT does not name a Python with optuna, pip and setuptools")
	}
	return python
}

func startIn(t *testing.T, dir string, env []string, argv ...string) *process {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	return start(t, cmd)
}

// The client's own tests reach the server as a laptop may: with a token, over TLS, and under a path of a reverse proxy.
func TestThePythonClient(t *testing.T) {
	t.Parallel()
	python := needClientPython(t)
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve()
	token := c.run("token", "create", "ada", "--role", "admin").expect(0).stdout.String()
	target, err := url.Parse(s.api.URL())
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewTLSServer(http.StripPrefix("/cluster", proxy))
	t.Cleanup(front.Close)
	ca := filepath.Join(c.dir, "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))

	env := []string{"TFMESOS_SERVER=" + front.URL + "/cluster", "TFMESOS_TOKEN=" + token, "TFMESOS_SERVER_CA=" + ca}
	tests := startIn(t, "../python", env, python, "-B", "-m", "unittest", "discover", "-v", "-s", "tests")
	tests.awaitOutput("restart the server")
	s.stop(syscall.SIGTERM)
	s.restart()
	tests.expect(0)
}

func TestTheInstalledClientRunsTheOptunaExample(t *testing.T) {
	t.Parallel()
	python, dir := needClientPython(t), scratch(t)
	offline := []string{"PIP_CONFIG_FILE=" + os.DevNull, "PIP_NO_INDEX=1", "PIP_NO_CACHE_DIR=1"}
	require.NoError(t, os.CopyFS(dir+"/repo/python", os.DirFS("../python")))
	startIn(t, dir+"/repo", nil, "sh", "-c", "git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm test").expect(0)
	startIn(t, dir, offline, python, "-m", "pip", "wheel", "--no-build-isolation", "./repo/python").expect(0)
	wheels, _ := filepath.Glob(dir + "/tfmesos-*-py3-none-any.whl")
	require.Len(t, wheels, 1)

	for name, source := range map[string]string{"wheel": wheels[0], "git": "git+file://" + dir + "/repo#subdirectory=python"} {
		venv := filepath.Join(dir, name)
		startIn(t, dir, nil, python, "-m", "venv", "--system-site-packages", "--without-pip", venv).expect(0)
		startIn(t, dir, offline, venv+"/bin/python", "-m", "pip", "install", "--no-build-isolation", source).expect(0)
		typed, _ := filepath.Glob(venv + "/lib/*/site-packages/tfmesos/py.typed")
		require.Len(t, typed, 1)
	}
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		if c.kind == onDocker {
			runOptuna(t, c, dir+"/git", 2)
		} else {
			runOptuna(t, c, dir+"/wheel", 3)
		}
	})
}

// runOptuna has one simulated GPU, so a trial can start only once the one before it has freed that.
// The seed gives the second and third trials rates at which they would go on for long.
func runOptuna(t *testing.T, c *cluster, venv string, trials int) {
	file := c.files(c.tensorFlowExample("optuna/job.json"))[0]
	require.NoError(t, os.CopyFS(c.dir+"/example", os.DirFS("../examples/optuna")))
	s := c.serve()
	search := startIn(t, c.dir, []string{"TFMESOS_SERVER=" + s.api.URL()}, venv+"/bin/python", "example/search.py", "--job", file, "--trials", fmt.Sprint(trials), "--parallel", "1")
	for trial := range trials {
		search.awaitOutput(fmt.Sprintf("Trial %d ", trial))
	}
	printed := search.expect(0).stdout.String()
	assert.Equal(t, trials-1, strings.Count(printed, "pruned"), printed)
	assert.FileExists(t, c.dir+"/best/model.keras")

	jobs := s.run("ls", "--output", "json").expect(0).jobs()
	require.Len(t, jobs, trials)
	for _, job := range jobs {
		state := client.Killed
		if strings.HasSuffix(job.ID, "/trial-0") {
			state = client.Succeeded
		}
		job = s.result(job.ID, state)
		assert.Equal(t, []string{"/device:GPU:0"}, gpusSeen(job.Tasks[0]))
		assert.Contains(t, job.Metrics, "loss")
	}
	assert.Empty(t, s.holders())
}
