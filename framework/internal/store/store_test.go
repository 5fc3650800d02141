package store

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// sample sets every field of format 1. Its second task has no record.
func sample() msg.Snapshot {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	run := &job.Run{
		ID: "r1", Seq: 7, OutputDir: "/out/a", SubmittedAt: at, KillRequested: true,
		Submission: "r1", Experiment: 1, Params: []job.Param{{Name: "LR", Value: "1e-3"}}, After: []job.Input{{Run: "r0"}}, StartedAt: at,
		Ending: &job.Result{State: job.Failed, Reason: "late", At: at}, MemberFailed: true, Restarts: 1, Losses: 2, LastFailure: "first",
		Result: &job.Result{State: job.Killed, Reason: "why", At: at},
		Spec: job.Spec{ID: "/a", Labels: map[string]string{"k": "v"}, LostRetries: 5,
			Gang: true, Deciders: job.AllWorkers, Restart: job.RestartOnFailure, Retries: 3, Backoff: job.Backoff{Seconds: 1, Factor: 2, MaxSeconds: 3},
			TimeoutSeconds: 60, Dependencies: []string{"/b"}, Sweep: &job.Sweep{MaxParallel: 2}, Upload: "hash", Roles: []job.Role{{
				Name: "worker", Instances: 2, CPUs: 0.5, Mem: 64, Disk: 1, GPUs: 1,
				Cmd: "true", Args: []string{"x"}, Env: map[string]string{"A": "b"}, User: "nobody",
				Fetch: []job.Fetch{{URI: "file:///f", Extract: true, Executable: true, Cache: true, DestPath: "g"}},
				Container: &job.Container{
					Mesos: true, ShmMiB: 1024, Ulimits: []job.Ulimit{{Name: "memlock", Soft: -1, Hard: -1}},
					Image: "tf", ForcePull: true, Parameters: []job.Parameter{{Key: "shm-size", Value: "1g"}},
					Volumes: []job.Volume{{HostPath: "/h", ContainerPath: "/c", ReadOnly: true}},
				},
				Constraints: []job.Constraint{{Field: "rack", Operator: job.MaxPer, Value: "2"}},
				Ports:       []job.Port{{Number: 80, Name: "web"}}, RequirePorts: true,
				Check: job.CheckEnforce, Python: []string{"python2"}, CheckTimeoutSeconds: 300, KillGraceSeconds: 10,
			}}},
	}
	run.Tasks = run.Spec.NewTasks()
	run.Tasks[0].State, run.Tasks[0].Launches = job.TaskKilled, 2
	run.Tasks[0].Restarts = 1
	run.Tasks[0].Attempts = []*job.Attempt{{
		ID: "a.r1-0-2", Number: 1, State: job.TaskKilled, Unconfirmed: true, Uncounted: true, Diagnosed: true, Ready: true, Address: "10.0.0.1:80", Isolated: true,
		FrameworkID: "f", AgentID: "s", AgentURL: "http://gpu-1:5051", Host: "gpu-1", Fields: map[string]string{"rack": "1"},
		GPUs: []string{"GPU-1"}, Simulated: true, Ports: []int{80}, LaunchedAt: at, StartedAt: at, EndedAt: at,
		Report: &job.Report{
			Source: "tensorflow", Version: "2.19.1", Nodes: []string{"/dev/nvidia1"}, Note: "note",
			Devices: []job.Device{{Name: "/device:GPU:0", Type: "GPU", MemoryBytes: 1, Description: "SIMULATED"}},
		},
		Outcome: job.Outcome{Cause: "killed", Reason: "reason", Message: "stderr", ExitCode: new(137), Signal: "SIGKILL",
			Metrics: []job.Metric{{Name: "loss", Number: new(0.5)}, {Name: "gain", Text: "NaN"}},
		},
	}}
	return msg.Snapshot{FrameworkID: "f", Runs: []*job.Run{run}, Fleet: msg.Fleet{
		OutOfUse: map[string]msg.Condition{"GPU-2": {Health: msg.Quarantined, Reason: "why"}},
		Drained:  map[string]bool{"gpu-2": true},
		Images:   []msg.StandingImage{{Image: "tf:2", Constraints: []job.Constraint{{Field: "rack", Operator: job.Is, Value: "1"}}}},
	}}
}

func reopen(t *testing.T, dir string) msg.Snapshot {
	t.Helper()
	s, snapshot, err := Open(dir)
	require.NoError(t, err)
	require.NoError(t, s.Close())
	return snapshot
}

func TestWhatIsSavedIsLoaded(t *testing.T) {
	dir, want := filepath.Join(t.TempDir(), "new"), sample()
	s, empty, err := Open(dir)
	require.NoError(t, err)
	assert.Zero(t, empty)
	run := want.Runs[0]
	require.NoError(t, s.Save(msg.Changes{
		FrameworkID: &want.FrameworkID, Fleet: &want.Fleet, Runs: want.Runs, Tasks: []msg.TaskOf{{Run: run, Task: run.Tasks[0]}},
	}))

	_, _, err = Open(dir)
	require.ErrorContains(t, err, "in use by another tfmesos")
	require.NoError(t, s.Close())
	assert.Equal(t, want, reopen(t, dir))
}

func TestASweepsSpecIsStoredOnce(t *testing.T) {
	dir, first := t.TempDir(), sample().Runs[0]
	second := &job.Run{ID: "r2", Seq: 8, Submission: first.ID, Experiment: 2, After: first.After, Spec: first.Spec, Tasks: first.Spec.NewTasks()}
	s, _, err := Open(dir)
	require.NoError(t, err)
	require.NoError(t, s.Save(msg.Changes{Runs: []*job.Run{first, second}}))
	require.NoError(t, s.db.View(func(tx *bolt.Tx) error {
		assert.NotContains(t, string(tx.Bucket(runBucket).Get(runKey(second))), "roles")
		assert.NotContains(t, string(tx.Bucket(runBucket).Get(runKey(second))), "after")
		return nil
	}))
	require.NoError(t, s.Close())
	assert.Equal(t, second, reopen(t, dir).Runs[1])
}

func TestLiveJobsTieAStoreToItsKindOfCluster(t *testing.T) {
	s, _, err := Open(t.TempDir())
	require.NoError(t, err)
	defer s.Close()
	ended, live := sample(), sample()
	live.Runs[0].Result = nil

	require.NoError(t, s.Bind("Mesos", live))
	require.ErrorContains(t, s.Bind("embedded", live), "the live job /a of the Mesos cluster")
	require.NoError(t, s.Bind("Mesos", live))
	require.NoError(t, s.Bind("embedded", ended))
}

// write makes a file of buckets, each a map from hexadecimal keys to values.
func write(t *testing.T, buckets map[string]map[string]string) (dir string) {
	dir = t.TempDir()
	db, err := bolt.Open(filepath.Join(dir, FileName), 0o600, nil)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Update(func(tx *bolt.Tx) error {
		for name, records := range buckets {
			bucket, err := tx.CreateBucket([]byte(name))
			require.NoError(t, err)
			for key, value := range records {
				raw, err := hex.DecodeString(key)
				require.NoError(t, err)
				require.NoError(t, bucket.Put(raw, []byte(value)))
			}
		}
		return nil
	}))
	return dir
}

// format1 reads the records of format 1 as it was released. That file never changes.
func format1(t *testing.T) map[string]map[string]string {
	data, err := os.ReadFile("testdata/format1.json")
	require.NoError(t, err)
	var records struct{ Run, Task, Fleet json.RawMessage }
	require.NoError(t, json.Unmarshal(data, &records))
	return map[string]map[string]string{
		"meta": {
			hex.EncodeToString([]byte("format")): "1", hex.EncodeToString([]byte("frameworkId")): "f",
			hex.EncodeToString([]byte("fleet")): string(records.Fleet),
		},
		"runs":  {"0000000000000007": string(records.Run)},
		"tasks": {"00000000000000070000000000000000": string(records.Task)},
	}
}

func TestFormat1OpensWhole(t *testing.T) {
	assert.Equal(t, sample(), reopen(t, write(t, format1(t))))
}
