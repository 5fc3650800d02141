package interpreter

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// project returns a folder with a virtual environment, scripts that use it, and a PATH that has another Python.
// Every program there leaves the file "ran" if it is started.
func project(t *testing.T) (dir string, env run.Env) {
	dir = t.TempDir()
	require.NoError(t, exec.Command(fixture.Python3(t), "-m", "venv", "--without-pip", dir+"/venv").Run())
	const trace = "#!/bin/sh\necho >@/ran\n"
	for name, text := range map[string]string{
		"path/python":       trace,
		"path/uv":           trace,
		"path/poetry":       trace,
		"path/conda":        "#!/bin/sh\n[ \"$1 $2\" = 'shell.posix activate' ] && echo \"export PATH=@/$3/bin:\\$PATH\" || echo >@/ran\n",
		"path/uname":        trace,
		"which":             trace,
		"conda.sh":          `[ -z "$ZSH_VERSION" ] || self=${(%):-%x}${.sh.file}; conda() { \local verb=$1; \eval "$(command conda shell.posix $verb "$2")"; }`,
		"venv/bin/torchrun": "#!@/venv/bin/python\nimport torch\n",
		"venv/bin/quoted":   "#!/bin/sh\n'''exec' \"@/venv/bin/python\" \"$0\" \"$@\"\n' '''\nimport sys\nsys.exit(main(",
		"fit.py":            "#!@/venv/bin/python -sE\n",
		"env.py":            "#!/usr/bin/env -S python -u\n",
		"inline.py":         "# /// script\n# dependencies = []\n# ///\n",
		"uv.py":             "#!/usr/bin/env -S uv run --quiet\n",
		"jobs/train.sh":     "#!/usr/bin/env bash\nset -euo pipefail\ncd \"$(dirname \"${BASH_SOURCE[0]}\")/..\"\nsource venv/bin/activate\nexec \"$@\"\n",
		"self.sh":           "#!/bin/sh\n./self.sh; ./self.sh\n",
		"env.sh":            "export LD_LIBRARY_PATH=/cudnn\necho >ran\n",
	} {
		fixture.WriteFile(t, filepath.Join(dir, name), strings.ReplaceAll(strings.ReplaceAll(text, "@/", dir+"/"), `"$`+dir, `"$@`))
	}
	require.NoError(t, syscall.Mkfifo(dir+"/fifo", 0o600))
	return dir, run.Env{"PATH": dir + "/path:" + run.DefaultPath}
}

func find(t *testing.T, dir string, env run.Env, argv ...string) (found []Python) {
	Find(t.Context(), argv, env, dir, func(p Python) { found = append(found, p) })
	return found
}

func TestFind(t *testing.T) {
	dir, env := project(t)
	const venv = "venv/bin/python"
	for line, want := range map[string]string{
		"python fit.py": "path/python",
		dir + "/venv/bin/python fit.py 2>&1 | tee ran":             venv,
		"cd venv && bin/python -u -I ../fit.py -S":                 venv + " -I",
		". venv/bin/activate && python fit.py":                     venv,
		"source venv/bin/activate; deactivate; python fit.py":      "path/python",
		"(. venv/bin/activate); python fit.py":                     "path/python",
		". ./conda.sh && conda activate venv && python fit.py":     venv,
		"PATH=$PWD/venv/bin:$PATH python fit.py":                   venv,
		"export PATH=venv/bin:$PATH\npython fit.py":                venv,
		`P=venv/bin/python; for lr in 1 2; do "$P" fit.py; done`:   venv,
		"if [ -d venv ]; then venv/bin/python a; else python; fi":  venv,
		"python prepare.py && venv/bin/python fit.py":              "path/python, " + venv,
		"venv/bin/python a.py & venv/bin/python b.py &":            venv,
		"env -u A PATH=venv/bin python fit.py":                     venv,
		"nohup timeout -s INT 1h nice -n 5 venv/bin/python fit.py": venv,
		"mpirun -np 2 venv/bin/python fit.py":                      venv,
		"exec ./fit.py":                                            venv + " -sE",
		"./env.py":                                                 "path/python",
		"venv/bin/torchrun fit.py":                                 "tool " + venv,
		"venv/bin/quoted fit.py":                                   "tool " + venv,
		"jobs/train.sh python fit.py":                              venv,
		"bash -e -o pipefail jobs/train.sh torchrun fit.py":        "tool " + venv,
		`bash -ec 'venv/bin/python "$1"' - fit.py`:                 venv,
		"python - <<'END'\nimport tensorflow\nEND":                 "path/python",
		"read go <fifo; venv/bin/python fit.py <missing":           venv,
		"python -m venv new && new/bin/python fit.py":              "new/bin/python",
		"conda run --no-capture-output -n tf python3 fit.py":       "path/conda run --no-capture-output -n tf python3",
		"conda run -p /envs/python torchrun fit.py":                "path/conda run -p /envs/python python",
		"uv --quiet run -p python3.11 -n fit.py":                   "path/uv --quiet run -p python3.11 -n python",
		"uv run --with=jax -m fit":                                 "path/uv run --with=jax python",
		"./uv.py":                                                  "path/uv run --quiet python",
		"uname -m; ./which python; $(which python) fit.py":         "path/python",
		"exec > >(tee ran); venv/bin/python fit.py <(echo a)":      venv,
		"while read a; do venv/bin/python; done < <(ls)":           venv,
		"set -e; ulimit -n 99; trap : TERM; venv/bin/python":       venv,
		"mkdir a && cd a && ../venv/bin/python fit.py":             venv,
		"set -e; tar xf a.tar; cd a/b; python fit.py":              "path/python",
		"poetry run fit":                                           "path/poetry run python",

		// It starts none, or a dry run cannot know which.
		"echo python; ls venv/bin/python; rm -r venv":         "",
		"uv pip install python; uv run inline.py":             "",
		"tar xf a.tar; cd a; uv run fit.py":                   "",
		"make train":                                          "",
		"$(cat which) fit.py":                                 "",
		"LD_LIBRARY_PATH=$(dirname $(cat a)) venv/bin/python": "",
		"export $(cat .env | xargs); venv/bin/python fit.py":  "",
		"tar xf env.tar; . env/bin/activate; python fit.py":   "",
		`eval "$(direnv export bash)"; python fit.py`:         "",
		"module load cuda; python fit.py":                     "",
		"bash -lc 'python fit.py'":                            "",
		"while true; do sleep 1; done; python fit.py":         "",
		"./self.sh": "",
		"if then":   "",
	} {
		var got []string
		for _, p := range find(t, dir, env, "/bin/sh", "-c", line) {
			if p.Tool {
				p.Argv = slices.Insert(p.Argv, 0, "tool")
			}
			got = append(got, strings.ReplaceAll(strings.Join(p.Argv, " "), dir+"/", ""))
		}
		assert.Equal(t, want, strings.Join(got, ", "), line)
		require.NoFileExists(t, dir+"/ran", line)
	}
}

func TestAnInterpreterComesWithItsVariablesAndFolder(t *testing.T) {
	dir, env := project(t)
	env["GONE"] = "1"
	found := find(t, dir, env, "sh", "-c", "own=1; unset GONE; . ./env.sh; cd jobs; A=1 ../venv/bin/python fit.py")
	require.Len(t, found, 1)
	assert.Equal(t, dir+"/jobs", found[0].Dir)
	assert.Subset(t, found[0].Env, run.Env{"LD_LIBRARY_PATH": "/cudnn", "A": "1"})
	assert.NotContains(t, found[0].Env, "own")
	assert.NotContains(t, found[0].Env, "GONE")
	assert.NoFileExists(t, dir+"/ran")

	found = find(t, dir, env, "sh", "-c", "cd jobs/new/folder && python fit.py")
	require.Len(t, found, 1)
	assert.Equal(t, dir+"/jobs", found[0].Dir, "the check comes before that folder is made")
}

func TestAProcessSubstitutionMakesNoFile(t *testing.T) {
	dir, env := project(t)
	env["TMPDIR"] = t.TempDir()
	var made []os.DirEntry
	Find(t.Context(), []string{"bash", "-c", "python fit.py <(echo a)"}, env, dir, func(Python) { made, _ = os.ReadDir(env["TMPDIR"]) })
	assert.Equal(t, []os.DirEntry{}, made)
}
