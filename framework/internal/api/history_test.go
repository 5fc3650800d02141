package api_test

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// endedRun returns a run of ada's that has failed, with an attempt for each digest.
func endedRun(t *testing.T, id string, seq uint64, file string, digests ...string) *job.Run {
	read, err := spec.Parse("job.json", []byte(file))
	require.NoError(t, err)
	run := &job.Run{ID: id, Submission: id, Seq: seq, Spec: read.Jobs[0], OutputDir: t.TempDir(), Result: &job.Result{State: job.Failed}}
	run.Spec.Owner, run.Tasks = "ada", run.Spec.NewTasks()
	run.Tasks[0].State = job.TaskFailed
	for i, digest := range digests {
		run.StartedAt = time.Unix(int64(i), 0)
		run.Tasks[0].Attempts = append(run.Tasks[0].Attempts,
			&job.Attempt{ID: id + digest, Number: i + 1, State: job.TaskFailed, ImageDigest: digest, LaunchedAt: run.StartedAt, StartedAt: run.StartedAt})
	}
	return run
}

const inImage = `{"id": "a", "cmd": "true", "container": {"docker": {"image": "tf", "forcePullImage": true}}}`

func TestARunIsFoundByAnyUniqueStartOfItsID(t *testing.T) {
	s := serveUsers(t, &api.Server{}, endedRun(t, "ab1", 1, inImage), endedRun(t, "ab2", 2, inImage), endedRun(t, "c1", 3, inImage), endedRun(t, "c2", 4, aJob))
	assert.Contains(t, s.expect(200, "bob", "GET /v1/jobs/a?run=c", ""), "run:c1")
	assert.Contains(t, s.expect(400, "ada", "GET /v1/definitions/a?run=ab", ""), "ab1, ab2")
	s.expect(404, "ada", "POST /v1/reruns/a?run=b", "")
	assert.Regexp(t, "run:c1.*run:ab2.*run:ab1", s.expect(200, "bob", "GET /v1/runs/a", ""))

	s.expect(201, "ada", "POST /v1/reruns/a?run=ab1", "")
	assert.Contains(t, s.expect(409, "ada", "POST /v1/reruns/a?run=ab1", ""), "one run at a time")
	assert.Contains(t, s.expect(200, "ada", "DELETE /v1/jobs/a?run="+s.stored("/a").ID[:6], ""), "state:killed")
}

func TestARerunTakesTheImageThatRan(t *testing.T) {
	const old, last = "tf@sha256:1", "tf@sha256:2"
	for _, c := range []struct {
		digests               []string
		asked, image, warning string
	}{
		{[]string{old}, "", old, ""},
		{[]string{old, last}, "", last, "tf meant 2 different images"},
		{[]string{old, last}, "other", "other", ""},
		{[]string{""}, "", "tf", "has not recorded which image tf was"},
		{nil, "", "tf", ""},
	} {
		s := serveUsers(t, &api.Server{}, endedRun(t, "r", 1, inImage, c.digests...))
		s.client.Token = s.tokens["ada"]
		again, err := s.client.Rerun(t.Context(), "a", client.RerunOptions{Image: c.asked})
		require.NoError(t, err)
		assert.Regexp(t, cmp.Or(c.warning, "^$"), strings.Join(again.Warnings, ""))
		container := s.stored("/a").Runs[0].Spec.Roles[0].Container
		assert.Equal(t, []any{c.image, !strings.Contains(c.image, "@")}, []any{container.Image, container.ForcePull})
		assert.Equal(t, "tf", s.Control.Records.Run("r").Spec.Roles[0].Image())
	}
}

func TestOnlyItsOwnerSeesOrRepeatsARun(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(dir+"/shared", 0o700))
	require.NoError(t, os.WriteFile(dir+"/shared/key", []byte("hunter2"), 0o600))
	run := endedRun(t, "r", 1, `{"id": "a", "cmd": "true", "secrets": {"s": {"source": "key"}}, "env": {"KEY": {"secret": "s"}}}`)
	s := serveUsersUnder(t, control.Config{Rules: control.Rules{Secrets: secret.Store(dir)}}, &api.Server{}, run)
	s.expect(403, "bob", "GET /v1/definitions/a", "")
	s.expect(403, "bob", "POST /v1/reruns/a", "")
	s.expect(400, "ada", "POST /v1/reruns/a", `{"resume": true}`)
	s.expect(400, "ada", "POST /v1/reruns/a?experiment=0", "")
	s.expect(201, "root", "POST /v1/reruns/a", "")
	again := s.stored("/a").Runs[0].Spec
	assert.Equal(t, []any{"ada", adasAccount}, []any{again.Owner, again.Roles[0].Account})

	s.client.Token = s.tokens["ada"]
	shown, err := s.client.Definition(t.Context(), "a", "")
	require.NoError(t, err)
	assert.JSONEq(t, `{"id": "/a", "cmd": "true", "secrets": {"key": {"source": "key"}}, "env": {"KEY": {"secret": "key"}}}`, string(shown.File))
}

func TestARerunSaysWhatIsNoLongerThere(t *testing.T) {
	uploads, err := upload.Open(t.TempDir())
	require.NoError(t, err)
	withCode, removed, reader := endedRun(t, "code", 1, aJob), endedRun(t, "removed", 2, aJob), endedRun(t, "reader", 4, `{"id": "b", "cmd": "true", "dependencies": ["/team/a"]}`, "")
	withCode.Spec.Upload, withCode.Spec.Git, removed.OutputDir, reader.After = "gone", &job.Git{Commit: "c0ffee"}, removed.OutputDir+"/gone", []job.Input{{Run: "pruned"}}
	s := serveUsersUnder(t, control.Config{Uploads: uploads}, &api.Server{}, withCode, removed, endedRun(t, "empty", 3, aJob), reader)
	for route, words := range map[string]string{
		"team/a?run=code": "again with rerun --upload; it was made from commit c0ffee", "team/a?run=removed&resume=true": "has been removed",
		"team/a?resume=true": "has left no file", "b": "read run pruned of /team/a, which has been pruned",
	} {
		assert.Contains(t, s.expect(409, "ada", "POST /v1/reruns/"+route, ""), words)
	}
	assert.NotContains(t, s.expect(200, "bob", "GET /v1/runs/team/a", ""), "c0ffee")
}

func TestResumingFromAWorkingFolderAloneDrawsAWarning(t *testing.T) {
	old := endedRun(t, "old", 1, aJob)
	require.NoError(t, os.MkdirAll(filepath.Join(old.OutputDir, job.KeptWorkDirs, "worker-0"), 0o755))
	s := serveUsersUnder(t, control.Config{Outputs: control.Folders{Dir: t.TempDir()}}, &api.Server{}, old)
	assert.Contains(t, s.expect(201, "ada", "POST /v1/reruns/team/a?resume=true", ""), "saved files only in its working folder")
}

func TestAJobThatRunsAfterAnyEndKeepsItsInputInARerunButNotInARetry(t *testing.T) {
	for route, want := range map[string]string{"reruns": "first", "retries": "second"} {
		report := endedRun(t, "report", 2, `{"id": "b", "cmd": "true", "dependencies": ["/a"], "tfmesos": {"after": "any"}}`, "")
		report.After = []job.Input{{Run: "first"}}
		s := serveUsers(t, &api.Server{}, endedRun(t, "first", 1, inImage), report, endedRun(t, "second", 3, inImage))
		assert.Contains(t, s.expect(201, "ada", "POST /v1/"+route+"/b", ""), "state:queued")
		assert.Equal(t, []job.Input{{Run: want}}, s.stored("/b").Runs[0].After)
	}
}

func (s shared) awaitCopies(id string) []*job.Run {
	require.Eventually(s.t, func() bool {
		return !slices.ContainsFunc(s.stored(id).Runs, func(run *job.Run) bool { return run.Result == nil && run.Resume.Pending() })
	}, time.Minute, time.Millisecond)
	return s.stored(id).Runs
}

func TestEachExperimentResumesFromItsOwnFiles(t *testing.T) {
	s := serveUsers(t, &api.Server{})
	s.expect(201, "ada", "POST /v1/jobs", `{"id": "a", "cmd": "true", "tfmesos": {"sweep": {"A": ["x", "y"]}}}`)
	first := s.stored("/a")
	for _, run := range first.Runs {
		require.NoError(t, os.WriteFile(run.OutputDir+"/"+run.Params[0].Value, nil, 0o600))
	}
	for query, want := range map[string][]string{"set=B=1&set=B=2": {"x", "x", "y", "y"}, "set=A=z": {"x", "y"}, "experiment=1": {"y"}} {
		s.expect(200, "ada", "DELETE /v1/jobs/a", "")
		s.expect(201, "ada", "POST /v1/reruns/a?resume=true&run="+first.ID+"&"+query, "")
		var found []string
		for _, run := range s.awaitCopies("/a") {
			entries, _ := os.ReadDir(run.OutputDir)
			for _, entry := range entries {
				found = append(found, entry.Name())
			}
		}
		assert.Equal(t, want, found, query)
	}
}

func TestAnInstanceResumesWithTheFilesThatItMovedUp(t *testing.T) {
	old := endedRun(t, "r", 1, `{"id": "a", "cmd": "true", "instances": 3}`)
	old.Tasks[0].State, old.Tasks[1].State, old.Tasks[2].State = job.TaskFinished, job.TaskFinished, job.TaskFailed
	for _, name := range []string{"ckpt/model", "metrics.json", "instance-0/ckpt/model", "instance-0/ckpt/best", "instance-1/metrics.json", "tfmesos-work/a"} {
		path := filepath.Join(old.OutputDir, name)
		require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(name), 0o600)))
	}
	require.NoError(t, os.Link(old.OutputDir+"/instance-0/ckpt/best", old.OutputDir+"/ckpt/best"))
	s := serveUsers(t, &api.Server{}, old)
	assert.NotContains(t, s.expect(201, "ada", "POST /v1/reruns/a?resume=true", ""), "afresh")
	dir, found := s.awaitCopies("/a")[0].OutputDir, map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if data, isFolder := os.ReadFile(filepath.Join(dir, name)); isFolder == nil && strings.HasPrefix(name, "instance-") {
			found[name] = string(data)
		}
		return err
	}))
	assert.Equal(t, map[string]string{
		"instance-0/ckpt/model": "instance-0/ckpt/model", "instance-0/ckpt/best": "instance-0/ckpt/best",
		"instance-1/ckpt/model": "ckpt/model", "instance-1/metrics.json": "instance-1/metrics.json",
	}, found)

	s.expect(200, "ada", "DELETE /v1/jobs/a", "")
	s.expect(201, "ada", "POST /v1/retries/a", "")
	assert.FileExists(t, s.awaitCopies("/a")[0].OutputDir+"/instance-1/ckpt/model", "a retry starts as the run did")

	s.expect(200, "ada", "DELETE /v1/jobs/a", "")
	require.NoError(t, os.RemoveAll(old.OutputDir+"/instance-0"))
	assert.Contains(t, s.expect(201, "ada", "POST /v1/reruns/a?resume=true&run=r", ""), "start afresh unless they look in $TFMESOS_RUN_OUTPUT_DIR")
	s.awaitCopies("/a")
}

func TestACopyThatWasCutShortIsMadeAgainAndOneThatFailsFailsItsRun(t *testing.T) {
	from := t.TempDir()
	waiting := func(id string, seq uint64, dir string) *job.Run {
		run := endedRun(t, id, seq, `{"id": "`+id+`", "cmd": "true"}`)
		run.Result, run.Tasks[0].State, run.Resume = nil, job.TaskQueued, &job.Resume{Run: "old", Dir: dir}
		require.NoError(t, os.WriteFile(run.OutputDir+"/model", []byte("ha"), 0o600))
		return run
	}
	require.NoError(t, os.WriteFile(from+"/model", []byte("half and half"), 0o600))
	s := serveUsers(t, &api.Server{}, waiting("a", 1, from), waiting("b", 2, from+"/later"))
	data, _ := os.ReadFile(filepath.Join(s.awaitCopies("/a")[0].OutputDir, "model"))
	assert.Equal(t, "half and half", string(data))
	assert.Contains(t, s.awaitCopies("/b")[0].Result.Reason, "the output folder of run old could not be copied")

	require.NoError(t, os.MkdirAll(from+"/later/saved", 0o700))
	s.expect(201, "ada", "POST /v1/retries/b", "")
	assert.DirExists(t, s.awaitCopies("/b")[0].OutputDir+"/saved", "a retry resumes too")
}

func TestAKeyKnowsTheSameFilesInAnotherArchive(t *testing.T) {
	c, _ := serve(t, "")
	pack := func(newer, text string) string {
		dir := t.TempDir()
		for _, name := range []string{"a", "b"} {
			require.NoError(t, os.WriteFile(dir+"/"+name, []byte(text), 0o600))
		}
		require.NoError(t, os.Chtimes(dir+"/"+newer, time.Time{}, time.Now().Add(time.Hour)))
		archive, err := upload.Options{}.Pack(dir)
		require.NoError(t, err)
		stored, err := c.Upload(t.Context(), archive.Data)
		require.NoError(t, err)
		return stored.ID
	}
	first, same, other := pack("a", "1"), pack("b", "1"), pack("a", "2")
	require.NotEqual(t, first, same)
	for _, route := range [][2]string{{"POST /v1/jobs?upload=", aJob}, {"POST /v1/reruns/team/a?upload=", ""}} {
		run := runOf(t, c, route[0]+first, route[1], route[0])
		request(t, c, "DELETE /v1/jobs/team/a", "")
		assert.Equal(t, run, runOf(t, c, route[0]+same, route[1], route[0]))
		code, _ := request(t, c, route[0]+other, route[1], client.IdempotencyKeyHeader, route[0])
		assert.Equal(t, 422, code)
	}
}
