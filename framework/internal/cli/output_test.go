package cli

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// fullDisk is /dev/full, which macOS lacks.
type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

// serveJob gives the commands one job, which has one task.
func serveJob(t *testing.T, job client.Job) {
	job.ID, job.Tasks = "/a", []client.Task{{Role: "worker", Attempt: client.Attempt{ID: "t", Number: 1, State: client.TaskFinished}}}
	list := client.JobList{Jobs: []client.Job{job}}
	serveAnswers(t, map[string]any{
		"jobs": list, "kills": list, "retries": list, "restarts": list, "gpus": client.GPUList{}, "usage": client.Usage{},
		"why":     client.Standing{ID: job.ID, State: job.State, Starting: job.Starting},
		"summary": client.JobPage{Jobs: []client.JobRow{{ID: job.ID, State: job.State, Starting: job.Starting}}},
	})
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	inFolder(t)
	serveJob(t, client.Job{State: client.Succeeded})
	for _, line := range []string{
		"logs a", "logs a -f", "ls", "ls -o json", "status a", "why a", "wait a", "kill a", "gpus", "usage", "usage --csv", "top", "submit good.json",
		"run -- true", "validate good.json", "convert good.json", "schema", "completion bash", "--help", "--version",
	} {
		var stderr bytes.Buffer
		code := Main("1.2.3", strings.Fields(line), Streams{Out: fullDisk{}, Err: &stderr})
		assert.Equal(t, cmdutil.ExitBadInput, code, line)
		assert.Contains(t, stderr.String(), "no space left on device", line)
	}
	for _, line := range []string{"logs a", "run -- true"} {
		assert.Equal(t, cmdutil.ExitBadInput, Main("1.2.3", strings.Fields(line), Streams{Out: io.Discard, Err: fullDisk{}}), line)
	}

	serveJob(t, client.Job{State: client.Running})
	assert.Equal(t, cmdutil.ExitBadInput, Main("1.2.3", []string{"logs", "a", "-f"}, Streams{Out: fullDisk{}, Err: io.Discard}), "it does not follow on")
	serveJob(t, client.Job{State: client.Failed})
	assert.Equal(t, cmdutil.ExitJobFailed, Main("1.2.3", []string{"wait", "a"}, Streams{Out: fullDisk{}, Err: io.Discard}))
}

func TestInputThatRunCannotPassOnDrawsAWarning(t *testing.T) {
	inFolder(t)
	serveJob(t, client.Job{State: client.Succeeded})
	warns := func(in *os.File, err error) bool {
		require.NoError(t, err)
		var stderr bytes.Buffer
		require.Zero(t, Main("1.2.3", strings.Fields("run -- python -"), Streams{In: in, Out: io.Discard, Err: &stderr}))
		return strings.Count(stderr.String(), "warning: standard input is not passed to the job") == 1
	}
	assert.True(t, warns(os.Open("good.json")))
	assert.False(t, warns(os.Open(os.DevNull)))

	pipe, writer, err := os.Pipe()
	assert.False(t, warns(pipe, err), "a pipe that stays open and empty, as under CI")
	_, err = writer.WriteString("print(1)\n")
	assert.True(t, warns(pipe, errors.Join(err, writer.Close())))
	left, err := io.ReadAll(pipe)
	require.NoError(t, err)
	assert.Equal(t, "print(1)\n", string(left), "none of it is read")
}

func TestALaunchedJobShowsAsStarting(t *testing.T) {
	inFolder(t)
	serveJob(t, client.Job{State: client.Queued, Starting: true})
	for _, line := range []string{"ls", "status a", "why a"} {
		_, stdout, _ := run("", line)
		assert.Contains(t, stdout, "starting", line)
		assert.NotContains(t, stdout, "queued", line)
	}
	_, stdout, _ := run("", "status a -o json")
	assert.Contains(t, stdout, `"state": "queued"`)
}

func TestWaitReadyRefusesAJobThatIsNoService(t *testing.T) {
	inFolder(t)
	serveJob(t, client.Job{State: client.Running})
	code, _, stderr := run("", "wait --ready a")
	assert.Equal(t, cmdutil.ExitBadInput, code)
	assert.Contains(t, stderr, "/a is no service")
}

func TestRetryAndRestartSayThatTheyRunTheOldUpload(t *testing.T) {
	inFolder(t)
	for _, upload := range []string{"", "0123"} {
		serveJob(t, client.Job{State: client.Queued, Upload: upload})
		for _, line := range []string{"retry a", "restart a"} {
			code, _, stderr := run("", line)
			assert.Zero(t, code)
			assert.Equal(t, upload != "", strings.Contains(stderr, "runs the code that was uploaded"), line)
		}
	}
}

func TestRetrySaysThatATrainingStartsOver(t *testing.T) {
	inFolder(t)
	history := client.RunList{Runs: []client.Run{{Run: "r2"}, {Run: "r1", State: client.Failed, Metrics: map[string]any{"loss": 1}}}}
	for _, experiments := range [][]client.Experiment{nil, {{}}} {
		serveAnswers(t, map[string]any{"runs": history, "retries": client.JobList{Jobs: []client.Job{{ID: "/a", Experiments: experiments}}}})
		_, _, stderr := run("", "retry a")
		assert.Equal(t, experiments == nil, strings.Contains(stderr, "tfmesos rerun /a --run r1 --resume"), "an experiment keeps its folder: %s", stderr)
	}
}

func TestStatusSaysHowToCopyAFolderThatIsElsewhere(t *testing.T) {
	inFolder(t)
	for dir, says := range map[string]bool{t.TempDir(): false, "/on/the/server": true} {
		serveJob(t, client.Job{Run: "r1", State: client.Succeeded, OutputDir: dir})
		_, stdout, _ := run("", "status a")
		assert.Equal(t, says, strings.Contains(stdout, "tfmesos outputs /a --run r1 DEST"), stdout)
	}
}

func TestLogsOfAnUnreachableTaskAreAskedFor(t *testing.T) {
	inFolder(t)
	task := client.Task{Attempt: client.Attempt{ID: "t", Number: 1, State: client.TaskUnreachable}}
	serveAnswers(t, map[string]any{"jobs": client.JobList{Jobs: []client.Job{{ID: "/a", State: client.Running, Tasks: []client.Task{task}}}}})
	_, stdout, _ := run("", "logs a")
	assert.Equal(t, "a line\n", stdout)
}

func TestStatusShowsWhatEachTaskLeftAndWhatWasDropped(t *testing.T) {
	inFolder(t)
	job := client.Job{ID: "/a", State: client.Succeeded, Inputs: []client.Input{{Job: "/data", Run: "r1"}}, Tasks: []client.Task{
		{Role: "worker", Metrics: map[string]any{"loss": 1}, KeptDir: "/out/0", DroppedAttempts: 7},
		{Role: "worker", Index: 1, Metrics: map[string]any{"loss": 2}, Attempt: client.Attempt{Warnings: []string{"a child was killed"}}},
	}}
	serveAnswers(t, map[string]any{"jobs": client.JobList{Jobs: []client.Job{job}}})
	_, stdout, _ := run("", "status a")
	_, summary, _ := strings.Cut(stdout, "\n\n")
	assert.Equal(t, `/a succeeded
  note: worker:0's attempts before number 8 are no longer kept
  warning for worker:1: a child was killed
  metrics of worker:0: loss 1
  metrics of worker:1: loss 2
  files from the working folder: /out/0
  input: /data, run r1
`, summary)
}
