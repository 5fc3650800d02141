package store

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// Each file was written by a serve of its time, which was then killed. See testdata/make.sh.
func TestARealFileOfEachFormatOpens(t *testing.T) {
	for version := 1; version <= format; version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			data, err := os.ReadFile(fmt.Sprintf("testdata/format%d.db", version))
			require.NoError(t, err)
			dir := t.TempDir()
			stored, err := openBytes(t, dir, data)
			require.NoError(t, err)
			assert.Equal(t, stored, reopen(t, dir))

			kept := filepath.Join(dir, fmt.Sprintf("%s.format%d", FileName, version))
			if version == format {
				assert.NoFileExists(t, kept)
			} else {
				db, before, err := openChecked(kept)
				require.NoError(t, err)
				require.NoError(t, db.Close())
				assert.Equal(t, contents{Snapshot: stored, format: version, file: before.file}, before, "what going back to the older tfmesos takes")
			}

			s, states := scheduler.New(scheduler.Config{}, stored), map[string]job.State{}
			for _, sub := range view.NewRecords(stored).Jobs() {
				states[sub.Spec().ID] = sub.State()
			}
			assert.Equal(t, map[string]job.State{
				"/done": job.Succeeded, "/broken": job.Failed, "/sweep": job.Succeeded, "/gang": job.Succeeded,
				"/running": job.Running, "/service": job.Running, "/waiting": job.Queued,
			}, states)
			assert.Equal(t, new(3), stored.Runs[1].Tasks[0].Last().ExitCode)
			if version >= 3 {
				assert.Len(t, stored.Runs[1].Tasks[0].Attempts, 3)
				assert.Equal(t, []job.Input{{Run: stored.Runs[0].ID}}, stored.Runs[3].After, "the input of a sweep's second experiment")
			}
			if version >= 4 {
				assert.Equal(t, []job.Input{{Run: stored.Runs[2].ID, Experiments: 2}}, stored.Runs[4].After, "an input that is a sweep")
			}
			if version >= 5 {
				assertAuditAndWebhooks(t, openIn(t, dir))
				assert.Len(t, stored.Fleet.Reported, 1)
			}
			assert.NoError(t, s.Job("/service").CheckService())
			require.Len(t, s.GPUs(), 1)
			assert.Equal(t, "/running", s.GPUs()[0].GPUs[0].Claimant.Run.Spec.ID, "its claim")
		})
	}
}

func assertAuditAndWebhooks(t *testing.T, s *Store) {
	records, err := s.Audit(audit.Query{})
	require.NoError(t, err)
	require.Len(t, records, 8, "the start, and each job")
	assert.Equal(t, []string{"submit", "/waiting", "start"}, []string{records[0].Action, records[0].Name, records[7].Action})
	backlogs, err := s.Backlogs()
	require.NoError(t, err)
	assert.Equal(t, map[string]msg.Backlog{"chat": {End: 10}}, backlogs, "six jobs have started, and four have ended")
	first, err := s.Webhook(msg.WebhookKey{Receiver: "chat"})
	require.NoError(t, err)
	assert.NotEmpty(t, first.ID)
	assert.Contains(t, string(first.Body), `"type":"job.started"`)
}

func TestTheInstancesOfAJobOfFormat2StillFindTheirCheckpoints(t *testing.T) {
	dir := t.TempDir()
	s, _, err := Open(dir)
	require.NoError(t, err)
	spec := job.Spec{ID: "/shards", Sweep: &job.Sweep{}, Roles: []job.Role{{Name: "worker", Instances: 2}}}
	require.NoError(t, s.Save(msg.Changes{Runs: []*job.Run{
		{ID: "a", Seq: 1, Submission: "a", Spec: spec}, {ID: "b", Seq: 2, Submission: "a", Experiment: 1, Spec: spec},
	}}))
	require.NoError(t, update(s.db, func(r Records) error { return r.Meta.Put(formatKey, []byte("2")) }))
	require.NoError(t, s.Close())

	for range 2 { // the start that upgrades, and the next
		runs := reopen(t, dir).Runs
		require.Len(t, runs, 2)
		for _, run := range runs {
			assert.Empty(t, run.ResultsOf(run.Tasks[1]).InstanceDir)
		}
	}
}

func TestAJobOfAnEarlierFormatReadsTheExperimentsThatItsSweepHadThen(t *testing.T) {
	for _, version := range []string{"2", "3"} {
		dir := t.TempDir()
		s, _, err := Open(dir)
		require.NoError(t, err)
		roles := []job.Role{{Name: "worker", Instances: 1}}
		sweep, reader := job.Spec{ID: "/sweep", Sweep: &job.Sweep{}, Roles: roles}, job.Spec{ID: "/reader", Sweep: &job.Sweep{}, Roles: roles, Dependencies: []string{"/sweep"}}
		after := []job.Input{{Run: "c"}}
		require.NoError(t, s.Save(msg.Changes{Runs: []*job.Run{
			{ID: "a", Seq: 1, Submission: "a", Spec: reader, After: after}, {ID: "b", Seq: 2, Submission: "a", Experiment: 1, Spec: reader, After: after},
			{ID: "c", Seq: 3, Submission: "c", Spec: sweep}, {ID: "d", Seq: 4, Submission: "c", Experiment: 1, Spec: sweep},
			{ID: "e", Seq: 5, Submission: "c", Experiment: 0, SpecOf: "e", Spec: sweep},
		}}))
		require.NoError(t, update(s.db, func(r Records) error { return r.Meta.Put(formatKey, []byte(version)) }))
		require.NoError(t, s.Close())

		for range 2 { // the start that upgrades, and the next
			for _, run := range reopen(t, dir).Runs[:2] {
				assert.Equal(t, []job.Input{{Run: "c", Experiments: 2}}, run.After, "format "+version)
			}
		}
	}
}

func TestAJobOfFormat4DoesNotGainTheExperimentsThatItsSweepHasGained(t *testing.T) {
	dir := t.TempDir()
	s, _, err := Open(dir)
	require.NoError(t, err)
	roles, after := []job.Role{{Name: "worker", Instances: 1}}, []job.Input{{Run: "a", Experiments: 1}}
	sweep := job.Spec{ID: "/sweep", Sweep: &job.Sweep{}, Roles: roles}
	require.NoError(t, s.Save(msg.Changes{Runs: []*job.Run{
		{ID: "a", Seq: 1, Submission: "a", Spec: sweep},
		{ID: "b", Seq: 2, Submission: "b", Spec: job.Spec{ID: "/reader", Roles: roles}, After: after},
		{ID: "c", Seq: 3, Submission: "a", Experiment: 1, SpecOf: "c", Spec: sweep},
	}}))
	require.NoError(t, update(s.db, func(r Records) error { return r.Meta.Put(formatKey, []byte("4")) }))
	require.NoError(t, s.Close())
	assert.Equal(t, after, reopen(t, dir).Runs[1].After)
}
