package copier

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/framework/internal/view"
	pb "github.com/tfmesos/tfmesos/proto"
)

// agent serves the folders in dir as sandboxes, by executor id.
type agent struct {
	dir string
	// fail, if set, has its say before each download.
	fail func(name string) error
	// Each of the next downloads of an output takes an hour, and then breaks after so many bytes.
	breaks []int
}

func (a *agent) Send([]msg.Call) {}

func (a *agent) Download(_ context.Context, sandbox msg.Sandbox, name string) (io.ReadCloser, error) {
	if a.fail != nil {
		if err := a.fail(name); err != nil {
			return nil, err
		}
	}
	file, err := os.Open(filepath.Join(a.dir, sandbox.ExecutorID, name))
	if err != nil {
		return nil, fs.ErrNotExist
	}
	if len(a.breaks) == 0 || !within(name, pb.SandboxOutput) {
		return file, nil
	}
	time.Sleep(time.Hour) // of synctest's
	start := make([]byte, a.breaks[0])
	a.breaks = a.breaks[1:]
	return io.NopCloser(io.MultiReader(bytes.NewReader(start), iotest.ErrReader(syscall.ECONNRESET))), file.Close()
}

func (a *agent) Files(sandbox msg.Sandbox) transfer.Sandbox {
	return listing{dir: filepath.Join(a.dir, sandbox.ExecutorID)}
}

// listing follows links and has whole seconds, as Mesos's does.
type listing struct {
	transfer.Sandbox
	dir string
}

func (l listing) List(_ context.Context, dir string) (entries []transfer.Entry, err error) {
	found, err := os.ReadDir(filepath.Join(l.dir, dir))
	for _, entry := range found {
		if info, err := os.Stat(filepath.Join(l.dir, dir, entry.Name())); err == nil {
			entries = append(entries, transfer.Entry{Name: entry.Name(), Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().Truncate(time.Second)})
		}
	}
	return entries, err
}

type files = map[string]string

type fixture struct {
	*testing.T
	*Copier
	agent *agent
	run   *job.Run
	clock int64
}

func newFixture(t *testing.T, gang bool, instances int) *fixture {
	spec := job.Spec{ID: "/j", Gang: gang, Roles: []job.Role{{Name: "worker", Instances: instances}}}
	f := &fixture{T: t, agent: &agent{dir: t.TempDir()}, clock: 1e18}
	f.run = &job.Run{ID: "r", Spec: spec, Tasks: spec.NewTasks(), OutputDir: filepath.Join(t.TempDir(), "run"), CopyOutputs: true}
	require.NoError(t, os.Mkdir(f.run.OutputDir, 0o700))
	f.Copier = New(Config{
		Cluster: f.agent, Records: view.NewRecords(msg.Snapshot{}), Log: logrus.New(), Patience: time.Minute,
		Sandbox: func(id string) (msg.Sandbox, error) { return msg.Sandbox{ExecutorID: id}, nil },
		Delayed: func(*job.Attempt, string) error { return nil },
		Token:   func(id string) string { return "token of " + id },
		Reserve: func(string, int64) (func(bool), error) { return nil, nil },
	}, "", nil)
	return f
}

// launch starts a task's next attempt, whose sandbox gets what the server sends.
func (f *fixture) launch(seq int) *task {
	of := f.run.Tasks[seq]
	a := &job.Attempt{Number: of.NextNumber(), Host: "gpu-1", State: job.TaskRunning, StartedAt: time.Now()}
	a.ID, of.Attempts = fmt.Sprintf("j.r-%d-%d", seq, a.Number), append(of.Attempts, a)
	f.config.Records = view.NewRecords(msg.Snapshot{Runs: []*job.Run{f.run}})
	t := f.newTask(f.run, of, a)
	require.NoError(f, os.MkdirAll(f.path(t, ""), 0o755))

	res := f.get(a.ID, "token of "+a.ID)
	require.Equal(f, http.StatusOK, res.Code)
	for archive := tar.NewReader(res.Body); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return t
		}
		require.NoError(f, err)
		if data, _ := io.ReadAll(archive); header.Typeflag == tar.TypeReg {
			f.write(t, files{header.Name: string(data)})
			require.NoError(f, os.Chtimes(f.path(t, header.Name), time.Time{}, header.ModTime))
		}
	}
}

func (f *fixture) get(id, token string) *httptest.ResponseRecorder {
	res, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, pb.RestorePath+id, nil)
	request.Header.Set("Authorization", "Bearer "+token)
	f.Restore(res, request)
	return res
}

func (f *fixture) path(t *task, name string) string {
	return filepath.Join(f.agent.dir, t.attempt.ID, pb.SandboxOutput, name)
}

// write takes "-> TARGET" for a link, and "" to remove. Each call is a minute after the last.
func (f *fixture) write(t *task, written files) {
	f.clock += int64(time.Minute)
	for name, text := range written {
		path := f.path(t, name)
		require.NoError(f, errors.Join(os.RemoveAll(path), os.MkdirAll(filepath.Dir(path), 0o755)))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			require.NoError(f, os.Symlink(target, path))
		} else if text != "" {
			require.NoError(f, errors.Join(os.WriteFile(path, []byte(text), 0o644), os.Chtimes(path, time.Time{}, time.Unix(0, f.clock))))
		}
	}
}

func (f *fixture) index(t *task) *pb.Index {
	root, err := os.OpenRoot(f.path(t, ""))
	require.NoError(f, err)
	defer root.Close()
	index := &pb.Index{}
	require.NoError(f, walk(root, ".", func(name string, info fs.FileInfo) (bool, error) {
		v, err := versionFrom(root, name, info)
		index.Entries = append(index.Entries, &pb.IndexEntry{Path: []byte(name), Mode: uint32(v.Mode), Size: v.Size, Modified: v.Modified, LinkTarget: []byte(v.Target)})
		return true, err
	}))
	return index
}

func (f *fixture) leave(t *task, name string, message proto.Message) {
	data, err := proto.Marshal(message)
	path := filepath.Join(f.agent.dir, t.attempt.ID, name)
	require.NoError(f, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)))
}

// end ends an attempt with an index, or with nil as if its executor had died. It returns what the scheduler is told.
func (f *fixture) end(t *task, state job.TaskState, index *pb.Index) (lost string, warnings []string) {
	if t.attempt.State = state; index != nil {
		f.leave(t, filepath.Join(pb.FinalSnapshot, pb.IndexFile), index)
	}
	f.config.Copied = func(_ *job.Attempt, l string, w []string) error {
		lost, warnings = l, w
		return nil
	}
	t.copyLast(context.Background())
	return lost, warnings
}

// finish is a whole attempt that succeeds.
func (f *fixture) finish(seq int, written files) (warnings []string) {
	t := f.launch(seq)
	f.write(t, written)
	lost, warnings := f.end(t, job.TaskFinished, f.index(t))
	require.Empty(f, lost)
	return warnings
}

func (f *fixture) filesIn(dir string) files {
	found := files{}
	require.NoError(f, filepath.Walk(dir, func(path string, _ fs.FileInfo, err error) error {
		if target, _ := os.Readlink(path); target != "" {
			found[strings.TrimPrefix(path, dir+"/")] = "-> " + target
		} else if data, err := os.ReadFile(path); err == nil {
			found[strings.TrimPrefix(path, dir+"/")] = string(data)
		}
		return err
	}))
	return found
}

func (f *fixture) stored() files { return f.filesIn(f.run.OutputDir) }

func TestALaterAttemptStartsWithTheFilesAndOnlyItsChangesAreCopied(t *testing.T) {
	f := newFixture(t, false, 1)
	f.finish(0, files{"same": "1", "changed": "1", "gone/a": "1", "file": "1", "folder/a": "1"})
	var asked []string
	var mu sync.Mutex
	f.agent.fail = func(name string) error {
		mu.Lock()
		defer mu.Unlock()
		asked = append(asked, name)
		return nil
	}
	second := f.launch(0)
	assert.Equal(t, f.stored(), f.filesIn(f.path(second, "")))
	f.write(second, files{"changed": "2", "gone": "", "file": "", "folder": "2"})
	f.write(second, files{"file/a": "2"})
	lost, warnings := f.end(second, job.TaskFinished, f.index(second))
	assert.Empty(t, lost)
	assert.Empty(t, warnings)
	assert.Equal(t, files{"same": "1", "changed": "2", "file/a": "2", "folder": "2"}, f.stored())
	assert.NoDirExists(t, filepath.Join(f.run.OutputDir, "gone"))
	assert.NotContains(t, asked, pb.SandboxOutput+"/same")
}

func TestOnlyALiveAttemptWithItsTokenGetsFiles(t *testing.T) {
	f := newFixture(t, false, 1)
	first := f.launch(0).attempt.ID
	assert.Equal(t, http.StatusForbidden, f.get(first, "token of another").Code)
	f.launch(0)
	assert.Equal(t, http.StatusForbidden, f.get(first, "token of "+first).Code)
}

func TestNoNameOrLinkLeadsOutOfTheFolder(t *testing.T) {
	outside := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "secret"), []byte("secret"), 0o644))
	for _, name := range []string{"../x", "/x", "a/../../x", "a//b", ".", "", "a\x00"} {
		f := newFixture(t, false, 1)
		lost, _ := f.end(f.launch(0), job.TaskFinished, &pb.Index{Entries: []*pb.IndexEntry{{Path: []byte(name)}}})
		assert.Contains(t, lost, "the list of its files is damaged", name)
	}

	f := newFixture(t, false, 2)
	first := f.launch(0)
	f.write(first, files{"out": "-> " + outside, "instance-0": "-> " + outside})
	index := f.index(first)
	index.Entries = append(index.Entries, &pb.IndexEntry{Path: []byte("out/planted"), Modified: 1}, &pb.IndexEntry{Path: []byte("out/dir"), Mode: uint32(fs.ModeDir)})
	f.end(first, job.TaskFinished, index)
	assert.Equal(t, files{"secret": "secret"}, f.filesIn(outside))
	assert.NoDirExists(t, filepath.Join(outside, "dir"))
	assert.Equal(t, files{"out": "-> " + outside, "instance-0": "-> " + outside, "tfmesos-set-aside/worker-0.1/out/planted": ""}, f.stored())
	assert.Empty(t, f.filesIn(f.path(f.launch(0), "")), "it is sent links, and not what they lead to")
}

func TestWhatMayBeHalfWrittenIsSetAside(t *testing.T) {
	before := files{"ckpt/data": "1", "ckpt/index": "1", "old": "1", "train.log": "1"}
	after := files{"ckpt/data": "half", "ckpt/index": "2", "old": "", "train.log": "12", "result": "2", "step-2/a": "2", "step-2/b": "half"}
	want := files{
		"ckpt/data": "1", "ckpt/index": "1", "old": "1", "train.log": "12", "result": "2",
		"tfmesos-set-aside/worker-0.2/ckpt/data": "half", "tfmesos-set-aside/worker-0.2/ckpt/index": "2",
		"tfmesos-set-aside/worker-0.2/step-2/a": "2", "tfmesos-set-aside/worker-0.2/step-2/b": "half",
	}
	for _, executorDies := range []bool{false, true} {
		f := newFixture(t, false, 1)
		f.finish(0, before)
		second := f.launch(0)
		f.write(second, after)
		index, writing := f.index(second), &pb.Writing{Paths: [][]byte{[]byte("step-2/b")}, At: f.clock}
		if index.Writing = writing; executorDies {
			f.write(second, files{"loop": "-> ."})
			f.leave(second, pb.WritingFile, writing)
			index = nil
		}
		lost, warnings := f.end(second, job.TaskFailed, index)
		assert.Empty(t, lost)
		assert.Equal(t, want, f.stored())
		assert.NoDirExists(t, filepath.Join(f.run.OutputDir, "step-2"))
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], "That is in tfmesos-set-aside/worker-0.2")
	}
}

func TestAnExecutorThatDiesWhileItDownloadsReplacesNothing(t *testing.T) {
	f := newFixture(t, false, 1)
	f.finish(0, files{"model": "whole"})
	second := f.launch(0)
	second.attempt.StartedAt = time.Time{}
	f.write(second, files{"model": "wh"})
	lost, _ := f.end(second, job.TaskLost, nil)
	assert.Empty(t, lost)
	assert.Equal(t, files{"model": "whole"}, f.stored())
}

func TestTheChiefsFilesPrevailAndNoMembersAreLost(t *testing.T) {
	f := newFixture(t, true, 2)
	chief, worker := f.launch(0), f.launch(1)
	f.write(worker, files{"model": "worker's", "own": "1"})
	f.write(chief, files{"model": "chief's", "ckpt": "1"})
	f.end(worker, job.TaskFailed, f.index(worker))
	_, warnings := f.end(chief, job.TaskFailed, f.index(chief))
	assert.Equal(t, []string{`Another task had also written "model". That is now in tfmesos-set-aside/before-worker-0.1.`}, warnings)

	assert.Equal(t, files{"model": "chief's", "ckpt": "1", "own": "1"}, f.filesIn(f.path(f.launch(1), "")))
	warnings = f.finish(1, files{"model": "worker's again", "ckpt": "", "own": "2"})
	assert.Equal(t, []string{`Another task has also written "model", so this one's is in tfmesos-set-aside/worker-1.3.`}, warnings)
	assert.Equal(t, files{
		"model": "chief's", "ckpt": "1", "own": "2",
		"tfmesos-set-aside/before-worker-0.1/model": "worker's", "tfmesos-set-aside/worker-1.3/model": "worker's again",
	}, f.stored())
}

func TestTwoMembersFilesOfOneSizeAndTimeAreBothKept(t *testing.T) {
	for first, want := range []files{{"f": "0", "tfmesos-set-aside/worker-1.1/f": "1"}, {"f": "0", "tfmesos-set-aside/before-worker-0.1/f": "1"}} {
		f := newFixture(t, true, 2)
		members := []*task{f.launch(0), f.launch(1)}
		for _, i := range []int{first, 1 - first} {
			f.clock = 1e18
			f.write(members[i], files{"f": fmt.Sprint(i)})
			f.end(members[i], job.TaskFinished, f.index(members[i]))
		}
		assert.Equal(t, want, f.stored())
	}
}

func TestInstancesGetOnlyTheirOwnFilesAndMoveThemUp(t *testing.T) {
	f := newFixture(t, false, 3)
	failed := f.launch(2)
	f.write(failed, files{"instance-2/ckpt": "2"})
	f.end(failed, job.TaskFailed, f.index(failed))
	assert.Empty(t, f.finish(0, files{"instance-0/shards/0": "0", "instance-0/model": "0", "instance-0/metrics.json": "0"}))
	assert.Equal(t, []string{`Another instance has also written "model", so this one's files stay in instance-1.`}, f.finish(1, files{"instance-1/model": "1"}))
	assert.Equal(t, files{"instance-2/ckpt": "2"}, f.filesIn(f.path(f.launch(2), "")))
	assert.Equal(t, files{
		"shards/0": "0", "model": "0", "metrics.json": "0", "instance-0/metrics.json": "0", "instance-1/model": "1", "instance-2/ckpt": "2",
	}, f.stored())
}

func TestALastCopyOutlastsABreakAndSaysWhatIsLost(t *testing.T) {
	away := errors.New("connection refused")
	for name, c := range map[string]struct {
		state    job.TaskState
		fail     error
		canStore error
		lost     string
		stored   files
	}{
		"an agent that returns": {state: job.TaskFinished, fail: away, stored: files{"a": "1", "b": "1"}},
		"a lost task's agent":   {state: job.TaskLost, fail: away, lost: "connection refused", stored: files{}},
		"a file that is gone":   {state: job.TaskFinished, fail: fs.ErrNotExist, lost: `"b": file does not exist`, stored: files{"a": "1"}},
		"a user's limit":        {state: job.TaskFinished, canStore: errors.New("over the limit"), lost: "over the limit", stored: files{}},
	} {
		f := newFixture(t, false, 1)
		f.config.Reserve = func(string, int64) (func(bool), error) { return nil, c.canStore }
		f.agent.fail = func(name string) (err error) {
			if strings.HasSuffix(name, "/b") {
				err, c.fail = c.fail, nil
			}
			return err
		}
		first := f.launch(0)
		f.write(first, files{"a": "1", "b": "1"})
		lost, warnings := f.end(first, c.state, f.index(first))
		assert.Equal(t, c.canStore != nil, strings.Contains(fmt.Sprint(warnings), "tfmesos cp /j:tfmesos-output"), name)
		assert.Equal(t, c.lost, strings.TrimPrefix(lost, "its outputs could not all be copied from gpu-1: "), name)
		assert.Equal(t, c.stored, f.stored(), name)
	}
}

func TestABreakInALongDownloadIsNoLackOfProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, false, 1)
		first := f.launch(0)
		f.write(first, files{"model": "12345"})
		f.agent.breaks = []int{0, 1, 2, 3, 4}
		lost, _ := f.end(first, job.TaskFinished, f.index(first))
		assert.Empty(t, lost)

		second := f.launch(0)
		f.write(second, files{"model": "abcde"})
		f.agent.breaks = slices.Repeat([]int{4}, 100)
		lost, _ = f.end(second, job.TaskFinished, f.index(second))
		assert.Contains(t, lost, "connection reset", "it gets no further")
		assert.Equal(t, files{"model": "12345"}, f.stored())
	})
}

func TestACheckpointThatLacksAFileReplacesNothing(t *testing.T) {
	f := newFixture(t, false, 1)
	f.finish(0, files{"ckpt/data": "1", "ckpt/index": "1"})
	second := f.launch(0)
	f.write(second, files{"ckpt/data": "2", "ckpt/index": "2", "result": "2"})
	index := f.index(second)
	f.write(second, files{"ckpt/data": ""})
	lost, warnings := f.end(second, job.TaskFailed, index)
	assert.Contains(t, lost, `"ckpt/data": file does not exist`)
	assert.Equal(t, files{"ckpt/data": "1", "ckpt/index": "1", "result": "2", "tfmesos-set-aside/worker-0.2/ckpt/index": "2"}, f.stored())
	assert.Regexp(t, `"ckpt/index".*tfmesos-set-aside/worker-0.2`, warnings)
}

func TestTensorFlowsListOfCheckpointsHoldsWhereverTheFolderGoes(t *testing.T) {
	f := newFixture(t, false, 1)
	const list = "model_checkpoint_path: %q\nall_model_checkpoint_paths: %q\nall_model_checkpoint_paths: \"/data/base\"\n"
	const folder = "/mnt/mesos/sandbox/" + pb.SandboxOutput
	f.finish(0, files{"ckpt/checkpoint": fmt.Sprintf(list, folder+"/ckpt/model-2", folder+"/model-1")})
	assert.Equal(t, strings.Fields(fmt.Sprintf(list, "model-2", "../model-1")), strings.Fields(f.stored()["ckpt/checkpoint"]))
	assert.Empty(t, f.finish(0, files{"ckpt/checkpoint": "next"}), "it is still the task's own")
}

func TestAResumedGangsMemberReplacesItsEarlierFiles(t *testing.T) {
	f := newFixture(t, true, 2)
	require.NoError(t, os.WriteFile(filepath.Join(f.run.OutputDir, "state-1"), []byte("1"), 0o644))
	f.run.Resume = &job.Resume{CopiedAt: time.Now()}
	assert.Empty(t, f.finish(1, files{"state-1": "2"}))
	assert.Equal(t, files{"state-1": "2"}, f.stored())
}

func TestOnlyWhatACopyAddsCountsAgainstTheLimit(t *testing.T) {
	f := newFixture(t, false, 1)
	var counted []string
	f.config.Reserve = func(_ string, bytes int64) (func(bool), error) {
		return func(stored bool) { counted = append(counted, fmt.Sprint(bytes, stored)) }, nil
	}
	f.finish(0, files{"step-1": "123", "model": "1"})
	f.finish(0, files{"step-1": "", "step-2": "123", "model": "12"})
	lost := f.launch(0)
	f.write(lost, files{"more": "12"})
	f.agent.fail = func(name string) error {
		return map[string]error{pb.SandboxOutput + "/more": syscall.ECONNREFUSED}[name]
	}
	f.end(lost, job.TaskLost, f.index(lost))
	assert.Equal(t, []string{"4 true", "1 true", "2 false"}, counted)
}

func TestASandboxThatIsListedAsEmptyHasLostItsOutputs(t *testing.T) {
	f := newFixture(t, false, 1)
	first := f.launch(0)
	require.NoError(t, os.Remove(f.path(first, "")))
	lost, _ := f.end(first, job.TaskFinished, nil)
	assert.Equal(t, "its outputs could not all be copied from gpu-1: the agent no longer has them", lost)
}

func TestACrashAmidACopyLeavesNoHalfOfACheckpoint(t *testing.T) {
	f := newFixture(t, false, 1)
	f.finish(0, files{"data": "1", "index": "1"})
	second := f.launch(0)
	f.write(second, files{"data": "2", "index": "2"})
	p, err := second.begin(f.index(second), pb.FinalSnapshot, true)
	require.NoError(t, err)
	require.NoError(t, p.download(context.Background()))
	stored := &plan{Ledger: p.ledger.next(second.attempt.ID)}
	for _, c := range p.changes {
		stored.Steps, stored.Ledger.Files[c.path] = append(stored.Steps, step{Path: c.path, Position: c.position}), c.version
	}
	require.NoError(t, second.write(planFile, stored))
	require.NoError(t, os.Rename(second.incoming(stored.Steps[0].Position), filepath.Join(f.run.OutputDir, stored.Steps[0].Path)))

	f.agent.fail = func(string) error { return syscall.ECONNREFUSED }
	f.end(second, job.TaskLost, nil)
	assert.Equal(t, files{"data": "2", "index": "2"}, f.stored())
}
