package requirements

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/interpreter"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// wheel returns a package that knows its version, and has a script and a .pth file.
func wheel(name, version string, needs ...string) string {
	info, metadata := fmt.Sprintf("%s-%s.dist-info/", name, version), fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version)
	for _, need := range needs {
		metadata += "Requires-Dist: " + need + "\n"
	}
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, file := range [][2]string{
		{name + ".py", fmt.Sprintf("def main(): print(%q, %q)", name, version)},
		{name + ".pth", "import os; os.environ['PTH'] = 'read'"},
		{info + "METADATA", metadata},
		{info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"},
		{info + "entry_points.txt", fmt.Sprintf("[console_scripts]\nsay-%[1]s = %[1]s:main\n", name)},
		{info + "RECORD", ""},
	} {
		f, _ := w.Create(file[0])
		_, _ = f.Write([]byte(file[1]))
	}
	_ = w.Close()
	return data.String()
}

// image is a virtual environment with pip, and with stand-ins for numpy 1.0 and a TensorFlow that wants another.
type image struct {
	t                *testing.T
	dir, site, cache string
}

func newImage(t *testing.T) image {
	python := fixture.PythonWithTensorFlow(t)
	i := image{t: t, dir: filepath.Join(t.TempDir(), "an env"), cache: t.TempDir()}
	out, err := exec.Command(python, "-c", `import sys, venv, pip; venv.create(sys.argv[1], symlinks=True); print(pip.__path__[0], end="")`, i.dir).Output()
	require.NoError(t, err)
	sites, _ := filepath.Glob(i.dir + "/lib/*/site-packages")
	i.site = sites[0]
	require.NoError(t, os.Symlink(string(out), i.site+"/pip"))
	fixture.WriteFile(t, i.site+"/numpy.py", "def main(): print('numpy of the image')")
	fixture.WriteFile(t, i.site+"/numpy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: numpy\nVersion: 1.0\n")
	fixture.WriteFile(t, i.site+"/numpy-1.0.dist-info/RECORD", "numpy.py,,\n")
	fixture.WriteFile(t, i.site+"/tensorflow_cpu-2.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tensorflow_cpu\nVersion: 2.0\nRequires-Dist: numpy>1\n")
	return i
}

type task struct {
	*Installation
	t   *testing.T
	cmd string
	log bytes.Buffer
}

func (i image) task(cmd string, files map[string]string) *task {
	k, sandbox := &task{t: i.t, cmd: cmd}, i.t.TempDir()
	for name, text := range files {
		fixture.WriteFile(i.t, filepath.Join(sandbox, "upload", name), text)
	}
	say := func(format string, args ...any) { fmt.Fprintf(&k.log, format+"\n", args...) }
	k.Installation = &Installation{
		Launch:  &pb.Launch{Requirements: &pb.Requirements{File: "r.txt", CacheDir: i.cache}},
		Sandbox: sandbox, Log: &k.log, Say: say, Warn: say,
		Env: run.Env{"PATH": i.dir + "/bin:/usr/bin:/bin", "HOME": sandbox, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "wheels"},
		Pythons: func(ctx context.Context) (found []interpreter.Python) {
			interpreter.Find(ctx, []string{"sh", "-c", cmd}, k.Env, sandbox+"/upload", func(p interpreter.Python) { found = append(found, p) })
			return found
		},
	}
	return k
}

func (k *task) failure() *pb.Outcome {
	remove, failure := k.Run(k.t.Context())
	k.t.Cleanup(remove)
	return failure
}

func (k *task) output() string {
	failure := k.failure()
	require.Nil(k.t, failure, k.log.String())
	cmd := exec.Command("sh", "-c", k.cmd)
	cmd.Env, cmd.Dir = k.Env.List(), k.Sandbox+"/upload"
	out, err := cmd.CombinedOutput()
	require.NoError(k.t, err, "%s%s", &k.log, out)
	return string(out)
}

func wheels(requirements string) map[string]string {
	return map[string]string{
		"r.txt":                                  requirements,
		"venv.py":                                "raise SystemExit('the upload hid a module')",
		"wheels/extra-1.0-py3-none-any.whl":      wheel("extra", "1.0", "tensorflow", "numpy"),
		"wheels/extra-2.0-py3-none-any.whl":      wheel("extra", "2.0", "tensorflow", "numpy>=2"),
		"wheels/numpy-2.0-py3-none-any.whl":      wheel("numpy", "2.0"),
		"wheels/tensorflow-3.0-py3-none-any.whl": wheel("tensorflow", "3.0"),
	}
}

func TestTheImagesLibrariesAreKeptIfTheyWillDoAndNeverChanged(t *testing.T) {
	const cmd = `say-extra; python -c 'import numpy, os, importlib.util as u; numpy.main(); print(os.environ["PTH"], u.find_spec("tensorflow"), os.environ["SITE"])'`
	i := newImage(t)
	fixture.WriteFile(t, i.site+"/sitecustomize.py", "import os; os.environ['SITE'] = 'run'")
	assert.Equal(t, "extra 1.0\nnumpy of the image\nread None run\n", i.task(cmd, wheels("extra")).output())
	assert.Equal(t, "extra 2.0\nnumpy 2.0\nread None run\n", i.task(cmd, wheels("extra>1")).output())
	assert.FileExists(t, i.site+"/numpy.py")

	again := i.task(cmd, wheels("extra"))
	assert.Equal(t, "extra 1.0\nnumpy of the image\nread None run\n", again.output())
	assert.Equal(t, "the packages of r.txt are in this agent's cache\n", again.log.String())
}

func TestTheKeyFollowsAllThatMatters(t *testing.T) {
	i := newImage(t)
	files := map[string]string{
		"r.txt":        "-r sub/more.txt # and\n./pkg[x] ; os_name == 'posix'\nlocal-1.0-py3-none-any.whl \\\n  --hash=sha256:0\n-f links\nname${SUFFIX}\n",
		"sub/more.txt": "--constraint=pins.txt\n-r../r.txt\nb @ file:b%20c.zip", "sub/pins.txt": "", "b c.zip": "", "pkg/a/b.py": "", "local-1.0-py3-none-any.whl": "",
		"links/a.whl": "", "wheels/a.whl": "", "pip.conf": "[global]\nfind-links =\n  listed", "listed/a.whl": "",
	}
	keyOf := func(edited string, env run.Env) string {
		edit := maps.Clone(files)
		edit[edited] += "\n"
		k := i.task("python train.py", edit)
		k.Env["PIP_CONFIG_FILE"] = "pip.conf"
		maps.Copy(k.Env, env)
		k.workspace = newWorkspace(t, i.cache)
		fixture.WriteFile(t, filepath.Join(k.dir, scriptFile), string(script))
		python, failure := k.choose(t.Context())
		require.Nil(t, failure)
		return python.Key
	}
	first := keyOf("train.py", nil)
	require.NotEmpty(t, first)
	assert.Equal(t, first, keyOf("other.py", run.Env{"LR": "0.1"}))
	for name := range files {
		assert.NotEqual(t, first, keyOf(name, nil), name)
	}
	for _, name := range []string{"SUFFIX", "PIP_INDEX_URL", "CMAKE_ARGS"} {
		assert.NotEqual(t, first, keyOf("train.py", run.Env{name: "x"}), name)
	}
	fixture.WriteFile(t, i.site+"/numpy-1.0.dist-info/RECORD", "rebuilt")
	assert.NotEqual(t, first, keyOf("train.py", nil))
	for _, line := range []string{"-e .", "-r http://127.0.0.1:1/r.txt"} {
		files["r.txt"] = line
		assert.Empty(t, keyOf("train.py", nil), line)
	}
}

func TestAFailureSaysWhy(t *testing.T) {
	i := newImage(t)
	for _, c := range []struct{ cmd, requirements, want string }{
		{"python train.py", "absent", "No matching distribution found for absent."},
		{"PYTHONPATH=lib python train.py", "", "the command replaces PYTHONPATH"},
		{"python -I train.py", "", "which hides the packages"},
		{fixture.Python2(t) + " train.py", "", "needs Python 3.6 or later"},
		{"true", "", "the command starts no Python"},
	} {
		failure := i.task(c.cmd, wheels(c.requirements)).failure()
		assert.Equal(t, "requirements-failed", failure.GetCause(), c.cmd)
		assert.Contains(t, failure.GetReason(), c.want)
	}
}

func TestAnAgentWithNoCacheStillInstalls(t *testing.T) {
	i := newImage(t)
	i.cache = ""
	k := i.task("python -V >/dev/null; say-numpy", wheels("numpy==2.0"))
	assert.Equal(t, "numpy 2.0\n", k.output())
	assert.Contains(t, k.log.String(), "The agent has no cache")
}

func TestAReasonHasNoLoginOrQuery(t *testing.T) {
	output := strings.Join([]string{"Collecting a", "ERROR: 403 for https://ada:****@pkgs.example/a.whl?sig=1 here", "ERROR: ResolutionImpossible: for help", "hint"}, "\n")
	assert.Equal(t, "403 for https://pkgs.example/a.whl here", lastError(output))
}
