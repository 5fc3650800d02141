package results

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func ended(t *testing.T, owner, upload string, bytes int) *job.Run {
	run := &job.Run{ID: "r", Spec: job.Spec{ID: "/a", Owner: owner, Upload: upload}, OutputDir: t.TempDir(), Result: &job.Result{At: noon}}
	require.NoError(t, os.WriteFile(filepath.Join(run.OutputDir, "model"), make([]byte, bytes), 0o644))
	return run
}

func TestASweepExpiresFromItsLastEnd(t *testing.T) {
	c := New(Limits{KeepFor: time.Hour})
	experiment := func(id string, index int, result *job.Result) []*job.Run {
		return []*job.Run{{ID: id, Submission: "a", Experiment: index, Spec: job.Spec{Sweep: &job.Sweep{}}, OutputDir: "/sweep/n", Result: result}}
	}
	c.Note(append(experiment("a", 0, &job.Result{At: noon}), experiment("b", 1, nil)...))
	assert.Zero(t, c.ExpiresAt(c.Of("/sweep")))
	c.Note(experiment("b", 1, &job.Result{At: noon}))
	assert.Equal(t, noon.Add(time.Hour), c.ExpiresAt(c.Of("/sweep")))
	c.Note(experiment("retry", 1, nil))
	assert.Zero(t, c.ExpiresAt(c.Of("/sweep")))
	c.Note(experiment("retry", 1, &job.Result{At: noon.Add(time.Hour)}))
	assert.Equal(t, noon.Add(2*time.Hour), c.ExpiresAt(c.Of("/sweep")))
}

func TestARunThatIsLiveAgainAfterARestoreKeepsItsNewResults(t *testing.T) {
	c, run := New(Limits{}), ended(t, "ada", "", 1)
	c.Note([]*job.Run{run})
	c.MarkRemoved(run.OutputDir, "on request", noon)
	run.Result = nil
	c.Note([]*job.Run{run})
	require.NoError(t, c.Erase(""))
	assert.DirExists(t, run.OutputDir)
}

func TestOutputsLogsAndEachUploadOnceCountForTheirOwner(t *testing.T) {
	c := New(Limits{MaxBytesPerUser: 1000})
	c.UploadSize = func(id string) int64 { return map[string]int64{"code": 100, "large": 500}[id] }
	first, second := ended(t, "ada", "code", 300), ended(t, "ada", "code", 300)
	require.NoError(t, os.MkdirAll(kept.PendingOf(first.OutputDir), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(kept.PendingOf(first.OutputDir), "log"), make([]byte, 100), 0o600))
	c.Note([]*job.Run{first, second, ended(t, "bob", "", 900)})

	require.ErrorContains(t, c.Admit("ada", 0, "large"), "of ada take 800B, this would add 500B")
	require.NoError(t, c.Admit("ada", 200, "code"))
	require.NoError(t, c.Admit("bob", 100, ""))
	c.MarkRemoved(first.OutputDir, "on request", noon)
	require.NoError(t, c.Erase(""))
	assert.NoDirExists(t, kept.PendingOf(first.OutputDir))
	require.NoError(t, c.Admit("ada", 100, "large"))
}

func TestCopiesThatAreUnderWayCountUntilTheyEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Limits{MaxBytesPerUser: 1000})
		done, err := c.Reserve("ada", 600)
		require.NoError(t, err)
		time.Sleep(time.Hour) // of synctest's
		_, err = c.Reserve("ada", 600)
		require.ErrorContains(t, err, "of ada take 600B, this would add 600B")
		done(false)
		done, err = c.Reserve("ada", 600)
		require.NoError(t, err)
		done(true)
		require.Error(t, c.Admit("ada", 600, ""))
	})
}

func TestTheCatalogSurvivesACrashInTheMiddleOfALine(t *testing.T) {
	path, first, second := filepath.Join(t.TempDir(), FileName), ended(t, "ada", "", 0), ended(t, "bob", "", 0)
	c, err := Open(path, Limits{})
	require.NoError(t, err)
	c.Note([]*job.Run{first})
	require.NoError(t, c.Save())
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(text, text[:20]...), 0o600))
	c.Note([]*job.Run{second})
	c.MarkRemoved(second.OutputDir, "on request", noon)
	require.NoError(t, c.Save())

	again, err := Open(path, Limits{})
	require.NoError(t, err)
	all := func(*Entry) bool { return true }
	assert.Equal(t, c.Select(all), again.Select(all))
	require.NoError(t, again.Erase(""))
	assert.NoDirExists(t, second.OutputDir, "the removal is finished")
	assert.DirExists(t, first.OutputDir)
}
