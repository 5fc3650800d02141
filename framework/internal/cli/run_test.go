package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// dryRun returns the job that a line of run or tfrun makes, as submit would read it, and the warnings.
func dryRun(t *testing.T, line string) (job.Spec, string) {
	t.Helper()
	command, rest, _ := strings.Cut(line, " ")
	code, stdout, stderr := run("", command+" --dry-run "+rest)
	require.Zero(t, code, "%s: %s", line, stderr)
	result, err := spec.Parse("made.json", []byte(stdout))
	require.NoError(t, err)
	return result.Jobs[0], stderr
}

func TestRunsFlagsMakeItsJob(t *testing.T) {
	inFolder(t)
	here, err := os.Getwd()
	require.NoError(t, err)

	made, said := dryRun(t, "run python -u Train_2.py --gpus 3")
	assert.Empty(t, said)
	assert.Regexp(t, `^/train-2-[a-z2-7]{5}$`, made.ID)
	assert.False(t, made.Gang)
	role := made.Roles[0]
	assert.Equal(t, []string{"python", "-u", "Train_2.py", "--gpus", "3"}, role.Args)
	assert.Equal(t, map[string]string{"PYTHONUNBUFFERED": "1"}, role.Env)
	assert.EqualValues(t, 2048, role.Mem)

	made, _ = dryRun(t, "run --id a/b --image tf --gpus 2 --cpus 0.5 --mem 1.5g -e PYTHONUNBUFFERED= -v data:/data:ro -v /x --workers 3 --ps 2 -- x")
	assert.Equal(t, "/a/b", made.ID)
	assert.Equal(t, job.AllWorkers, made.Deciders)
	worker, ps := made.Role("worker"), made.Role("ps")
	assert.Equal(t, []int{3, 2, 2, 0}, []int{worker.Instances, worker.GPUs, ps.Instances, ps.GPUs})
	assert.Equal(t, []float64{0.5, 1536}, []float64{ps.CPUs, ps.Mem})
	assert.Equal(t, map[string]string{"PYTHONUNBUFFERED": ""}, worker.Env)
	assert.Equal(t, "tf", worker.Image())
	assert.Equal(t, []job.Volume{{HostPath: here + "/data", ContainerPath: "/data", ReadOnly: true}, {HostPath: "/x", ContainerPath: "/x"}},
		worker.Container.Volumes)
}

func TestRunsWarningsNameItsFlags(t *testing.T) {
	inFolder(t)
	_, said := dryRun(t, "run -e NV_GPU=0 --gpus 1 --mem 100 -- cat good.json")
	assert.Contains(t, said, "warning: --env NV_GPU: ignored")
	assert.Contains(t, said, "warning: --mem: 100 MiB is too little")
	assert.Contains(t, said, "good.json is a file here")
}

func TestTfrunReadsItsFlagsAsArgparseDoes(t *testing.T) {
	inFolder(t)
	t.Setenv("DOCKER_IMAGE", "tf")
	for _, line := range []string{
		"-w 2 -s 1 -Cw 2 -Gw 1 -Mw 4096 -Cs 0.5 -Gs 3 -Ms 600 -C DOCKER -f -V /a:/b -- train -1",
		"-vfw2 -s=1 -Cw=2 -Gw=1 -Mw=4096.0 -Cs=.5 -Gs=3 -Ms=600 -Cdocker -V/a:/b train -1",
		"train -1 --nw 2 --nserver=1 --worker-c 2 --worker-gpus 1 --worker-mem 4096 --server-cpus 0.5 --server-g=3 --server-mem 600 " +
			"--containerizer_type Docker --force --vol /a:/b --name n --role r",
	} {
		made, _ := dryRun(t, "tfrun "+line)
		worker, ps := made.Role("worker"), made.Role("ps")
		assert.Equal(t, []int{2, 1, 1, 3}, []int{worker.Instances, worker.GPUs, ps.Instances, ps.GPUs}, line)
		assert.Equal(t, []float64{2, 4096, 0.5, 600}, []float64{worker.CPUs, worker.Mem, ps.CPUs, ps.Mem}, line)
		assert.True(t, strings.HasSuffix(ps.Cmd, "\ntrain -1"), ps.Cmd)
		assert.Equal(t, job.AllWorkers, made.Deciders)
		assert.Equal(t, "tf", ps.Image())
		assert.True(t, ps.Container.ForcePull && !ps.Container.Mesos, line)
		assert.Equal(t, []job.Volume{{HostPath: "/a", ContainerPath: "/b"}}, ps.Container.Volumes)
	}

	made, _ := dryRun(t, "tfrun -C -w 1 -s 0 -Gw 1 train")
	require.Len(t, made.Roles, 1)
	assert.True(t, made.Roles[0].Container.Mesos)
	assert.Equal(t, []float64{1, 1024}, []float64{made.Roles[0].CPUs, made.Roles[0].Mem})
}

func TestTfrunDropsWhatCannotApply(t *testing.T) {
	inFolder(t)
	t.Setenv("DOCKER_IMAGE", "")
	made, said := dryRun(t, "tfrun -w 1 -s 1 -f -V /a:/b train")
	assert.Nil(t, made.Roles[0].Container)
	assert.Contains(t, said, "-V and -f are ignored")

	t.Setenv(cmdutil.ServerEnv, "127.0.0.1:1")
	_, said = dryRun(t, "tfrun -w 1 -s 1 -n old -r ml train")
	assert.Contains(t, said, "-n and -r are ignored")
}

func TestMistakesInRunAndTfrunNameTheFlag(t *testing.T) {
	inFolder(t)
	t.Setenv("DOCKER_IMAGE", "tf")
	require.NoError(t, os.WriteFile("list.json", []byte(`{"initializer": ["a"]}`), 0o644))
	for line, says := range map[string]string{
		"run":                                "run takes a command",
		"run --servers x":                    "--servers takes the place",
		"run --workers 0 x":                  "--workers and --ps count",
		"run --workers 99999 x":              "--workers: ",
		"run --ps 99999 x":                   "--ps: ",
		"run --gpus -1 x":                    "--gpus: ",
		"run --cpus 0 x":                     "--cpus: ",
		"run --cpus NaN x":                   "--cpus is NaN",
		"run --mem lots x":                   `--mem is "lots"`,
		"run --mem 99999999999999t x":        `--mem is "99999999999999t"`,
		"run --mem NaN x":                    "--mem is NaN",
		"run --mem -1 x":                     "--mem: ",
		"run --id A_b x":                     "--id: ",
		"run -e =1 x":                        "--env",
		"run -e NOT_SET_ANYWHERE x":          `--env "NOT_SET_ANYWHERE"`,
		"run -v a:b:c x":                     `--volume is "a:b:c"`,
		"run -v /a:/b x":                     "--image: a container needs an image; name one, or leave out the volumes",
		"run --image tf -v /a:/ x":           "--volume: ",
		"run --image tf -v /a:/b -v /c:/b x": "--volume: another volume",
		"run x \xff":                         "the command has bytes",
		"tfrun -w 1 x":                       "tfrun takes -w, -s",
		"tfrun -w 0 -s 0 x":                  "-w and -s count",
		"tfrun -w two -s 0 x":                `-w cannot be "two"`,
		"tfrun -s 0 x -w":                    "-w needs a value",
		"tfrun -w 1 -s 1 x --lr 1":           "unknown flag --lr; if it is the command's, put --",
		"tfrun -w 1 -s 1 --worker 1 x":       "--worker could be --worker-cpus or",
		"tfrun -w 1 -s 1 -Cw2 x":             `-C is "w2"`,
		"tfrun -w 1 -s 1 -Gs -1 x":           "-Gs: ",
		"tfrun -w 1 -s 1 -Cw 0 x":            "-Cw: ",
		"tfrun -w 1 -s 1 -e gone.json x":     "-e: open gone.json",
		"tfrun -w 1 -s 1 -e list.json x":     "list.json:1: initializer: ",
		"tfrun -w 1 -s 1 --worker-logs a x":  `--worker-logs is "a"`,
	} {
		command, rest, _ := strings.Cut(line, " ")
		code, stdout, stderr := run("", command+" --dry-run -o json "+rest)
		assert.Equal(t, cmdutil.ExitBadInput, code, line)
		assert.Contains(t, stderr, "tfmesos: "+says, line)
		assert.NotContains(t, stdout+stderr, "the command line", line)
		assert.True(t, json.Valid([]byte(stdout)), line)
	}
}

func TestTheProgramIsTfrunUnderThatName(t *testing.T) {
	assert.Equal(t, []string{"tfrun", "-w", "1"}, Arguments([]string{"/usr/bin/tfrun", "-w", "1"}))
	assert.Equal(t, []string{"ls"}, Arguments([]string{"/tfrun/tfmesos", "ls"}))
}
