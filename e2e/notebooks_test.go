package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// needNotebook returns the prefix of an environment that has Jupyter Notebook and TensorBoard.
func needNotebook(t testing.TB) string {
	prefix := os.Getenv("TFMESOS_TEST_NOTEBOOK")
	if prefix == "" {
		t.Skip("no Jupyter and TensorBoard: set TFMESOS_TEST_NOTEBOOK to the prefix of an environment that has both")
	}
	return prefix
}

// example reads a job file of the examples. In place of its image, it gets the programs under prefix.
func (c *cluster) example(name, prefix string, folders ...string) app {
	a := app{}
	require.NoError(c.t, json.Unmarshal([]byte(read(c.t, "../examples", name)), &a))
	var volumes []app
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(append(folders, prefix)))) {
		volumes = append(volumes, app{"hostPath": folder, "containerPath": folder, "mode": "RO"})
	}
	a["container"], a["env"] = app{"docker": app{"image": plainImage}, "volumes": volumes}, app{"PATH": prefix + "/bin:/usr/bin:/bin"}
	if c.kind != onMesos {
		a["constraints"] = [][]string{{"hostname", "CLUSTER", "127.0.0.2"}}
	}
	return a
}

// serveExamples gives the embedded cluster a second agent, whose name is not the address that it listens on.
func (c *cluster) serveExamples() *server {
	if c.kind == onMesos {
		return c.serve()
	}
	return c.serve("--agents", "2")
}

func (s *server) submitExample(a app, folder string) {
	dir, err := filepath.Abs("../examples/" + folder)
	require.NoError(s.t, err)
	s.run("submit", s.cluster.files(a)[0], "--upload", dir).expect(0)
}

// fetch returns 0 while nothing answers.
func fetch(url string) (status int, body string) {
	res, err := http.Get(url)
	if err != nil {
		return 0, ""
	}
	defer res.Body.Close()
	data, _ := io.ReadAll(res.Body)
	return res.StatusCode, string(data)
}

// awaitLoss returns once the TensorBoard of a job serves a falling loss.
func (s *server) awaitLoss(id string) {
	url := s.run("logs", id, "-f").awaitOutput(`TensorBoard is at (\S+)`)[1]
	var points [][3]float64
	await(s.t, "the loss in TensorBoard", func() bool {
		_, body := fetch(url + "data/plugin/scalars/scalars?run=.&tag=loss")
		return json.Unmarshal([]byte(body), &points) == nil && len(points) > 1
	}, func() string { return s.run("logs", id).expect(0).stderr.String() })
	assert.InDelta(s.t, 8.5, points[0][2], 1e-5)
	assert.Less(s.t, points[1][2], points[0][2])
}

func TestTensorBoardExamples(t *testing.T) {
	t.Parallel()
	on(t, inContainers, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		prefix := needNotebook(t)
		python, folders := needTensorFlow(t)
		s := c.serveExamples()
		train := c.example("tensorboard/train.json", prefix, folders...)
		worker := train["tfmesos"].(map[string]any)["roles"].(map[string]any)["worker"].(map[string]any)
		worker["env"] = app{"PATH": filepath.Dir(python) + ":/usr/bin:/bin"}
		s.submitExample(train, "tensorboard")
		s.awaitLoss("/watched")
		killed := s.run("kill", "/watched", "--output", "json").expect(0).jobs()[0]

		// The example trains for minutes, so a short run with its events takes its place.
		finished := s.submit(c.app("/watched", untilReleased, 0).with("tfmesos.check", "off"))[0]
		require.NoError(t, os.CopyFS(finished.OutputDir, os.DirFS(killed.OutputDir)))
		release(t, finished.OutputDir)
		s.submit(c.example("tensorboard/board.json", prefix))
		s.awaitLoss("/tensorboard")
		s.run("kill", "/tensorboard").expect(0)
	})
}

func TestJupyterExample(t *testing.T) {
	t.Parallel()
	on(t, inContainers, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		prefix, open := needNotebook(t), scratch(t)
		require.NoError(t, os.WriteFile(open+"/jupyter_server_config.py", []byte("c.ServerApp.token = ''\nc.IdentityProvider.token = ''\n"), 0o644))
		s := c.serveExamples()
		s.submitExample(c.example("jupyter/job.json", prefix, open).with("env.JUPYTER_CONFIG_DIR", open).with("env.JUPYTER_TOKEN", ""), "jupyter")
		url := s.run("logs", "/jupyter", "-f").awaitOutput(`Open (\S+)\n`)[1]
		base, token, _ := strings.Cut(url, "?token=")
		await(t, "Jupyter to answer", func() bool {
			status, _ := fetch(base + "api/contents?token=" + token)
			return status == http.StatusOK
		}, func() string { return s.run("logs", "/jupyter").expect(0).stderr.String() })
		for _, query := range []string{"api/contents", "api/kernels?token=", "api/kernels?token=wrong"} {
			status, _ := fetch(base + query)
			assert.Equal(t, http.StatusForbidden, status, query)
		}
		assert.Empty(t, processesWith(token))

		job := s.awaitRunning("/jupyter")
		cell := `import os; print(os.environ["CUDA_VISIBLE_DEVICES"], os.getcwd())`
		assert.Equal(t, fmt.Sprint(job.Tasks[0].GPUs[0], " ", job.OutputDir),
			strings.TrimSpace(start(t, exec.Command(prefix+"/bin/python", "testdata/kernel.py", url, cell)).expect(0).stdout.String()))
		assert.Equal(t, client.Killed, s.run("kill", "/jupyter", "--output", "json").expect(0).jobs()[0].State)
	})
}
