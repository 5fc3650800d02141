package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// wheel returns version 1.0 of a package of one module, whose main is also the script say-NAME.
func wheel(name, needs, source string) []byte {
	var data bytes.Buffer
	w, info := zip.NewWriter(&data), name+"-1.0.dist-info/"
	for _, file := range [][2]string{
		{name + ".py", source},
		{info + "METADATA", "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\nRequires-Dist: " + needs + "\n"},
		{info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"},
		{info + "entry_points.txt", fmt.Sprintf("[console_scripts]\nsay-%[1]s = %[1]s:main\n", name)},
		{info + "RECORD", ""},
	} {
		f, _ := w.Create(file[0])
		_, _ = f.Write([]byte(file[1]))
	}
	_ = w.Close()
	return data.Bytes()
}

func writeFiles(t *testing.T, dir string, files map[string]string) string {
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// newUser returns one whose cache of requirements is empty, and is removed after the test.
func (s *server) newUser(flags ...string) func(args ...string) *process {
	name := "u" + strings.ToLower(rand.Text()[:8])
	s.t.Cleanup(func() {
		sum := sha256.Sum256([]byte(name))
		caches, _ := filepath.Glob(fmt.Sprintf("/var/tmp/tfmesos-requirements-*/%x", sum[:16]))
		assert.Len(s.t, caches, 1)
		for _, cache := range caches {
			_ = os.RemoveAll(cache) // only root can remove a container's files
		}
	})
	return s.user(name, flags...)
}

// pipIndex serves the package "remote" to whoever has the password, and counts its downloads.
func pipIndex(t *testing.T, password string) (url string, downloads *atomic.Int32) {
	const file = "remote-1.0-py3-none-any.whl"
	downloads = new(atomic.Int32)
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, given, _ := r.BasicAuth(); {
		case given != password:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/remote/":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, `<a href="/%[1]s">%[1]s</a>`, file)
		case r.URL.Path == "/"+file:
			downloads.Add(1)
			_, _ = w.Write(wheel("remote", "tensorflow", "WORD = 'remote'"))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(index.Close)
	return strings.Replace(index.URL, "//", "//pip:"+password+"@", 1), downloads
}

func TestRequirementsAreInstalledOnceForEachUser(t *testing.T) {
	on(t, everywhere, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		_, folders := needTensorFlow(t)
		password := rand.Text()
		url, downloads := pipIndex(t, password)
		config := c.config("config.json", app{
			"secretsDir": writeFiles(t, t.TempDir(), map[string]string{"shared/index": url}), "policy": app{"hostPaths": folders},
		})
		dir := writeFiles(t, filepath.Join(c.dir, "project"), map[string]string{
			"requirements.txt":           "./local-1.0-py3-none-any.whl\nnumpy\n",
			"local-1.0-py3-none-any.whl": string(wheel("local", "remote", "import remote\ndef main(): print('local', remote.WORD)")),
			"typo.txt":                   "remoet\n",
		})
		s := c.serve("--config", config)
		job := c.app("/a", `say-local && PYTHONPATH=. python -c 'import local; local.main()'`, 0).withTensorFlow(t).
			with("tfmesos", app{"check": "off", "requirements": "requirements.txt"}).
			with("secrets", app{"index": app{"source": "index"}}).with("env.PIP_INDEX_URL", app{"secret": "index"}).with("env.PIP_CONFIG_FILE", os.DevNull)

		users := []func(...string) *process{s.newUser("--role", "admin")}
		if c.kind != onProcesses { // two who share an account, and are not root
			users = append(users, s.newUser("--run-as", "54321:54321"), s.newUser("--run-as", "54321:54321"))
		}
		for i, user := range users {
			job := job.with("id", fmt.Sprint("/job", i)).with("instances", 2)
			if i == 1 {
				job = job.with("container.docker.parameters", []app{{"key": "read-only", "value": "true"}})
			}
			done := user("submit", "--wait", "--output", "json", "--upload", dir, c.files(job)[0]).expect(0).jobs()[0]
			assert.EqualValues(t, i+1, downloads.Load())
			assert.Empty(t, done.Tasks[0].Warnings)
			assert.Equal(t, 4, strings.Count(user("logs", done.ID).expect(0).stdout.String(), "local remote\n"))
		}

		admin, typo := users[0], job.with("gpus", 1).with("tfmesos", app{"requirements": "typo.txt"})
		failed := admin("submit", "--wait", "--output", "json", "--upload", dir, c.files(typo)[0]).expect(1)
		task := failed.jobs()[0].Tasks[0]
		assert.EqualValues(t, "requirements-failed", task.Cause)
		assert.Contains(t, task.Reason, "No matching distribution found for remoet")
		assert.Contains(t, task.Message, "Could not find a version")
		assert.NotContains(t, failed.stdout.String()+failed.stderr.String(), password)
		var list client.GPUList
		admin("gpus", "--output", "json").expect(0).decode(&list)
		assert.Equal(t, client.GPUFree, list.Agents[0].GPUs[0].State)

		missing := admin("run", "--upload", dir, "--requirements", "absent.txt", "--", "true").expect(2)
		assert.Contains(t, missing.stderr.String(), `names "absent.txt", and the upload has no such file`)
		assert.Contains(t, admin("submit", c.files(job)[0]).expect(2).stderr.String(), "the job has no upload")
	})
}

func TestTheCheckSeesTheRequirements(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		dir := writeFiles(t, filepath.Join(c.dir, "project"), map[string]string{
			"requirements.txt":                "--no-index\n./tensorflow-1.0-py3-none-any.whl\n",
			"tensorflow-1.0-py3-none-any.whl": string(wheel("tensorflow", "numpy", "raise ImportError('from the upload')")),
		})
		job := c.app("/a", "python train.py", 1).withTensorFlow(t).with("tfmesos.requirements", "requirements.txt")
		user := c.serve().newUser("--role", "admin")
		task := user("submit", "--wait", "--output", "json", "--upload", dir, c.files(job)[0]).expect(1).jobs()[0].Tasks[0]
		assert.EqualValues(t, "import-failed", task.Cause)
		assert.Contains(t, task.Reason, "from the upload")
	})
}
