package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func minute(n int) time.Time { return time.Date(2026, 1, 2, 0, n, 0, 0, time.UTC) }

// kills returns records from Seq first to last, each at the minute of its Seq.
func kills(first, last int) (records []audit.Record) {
	for n := first; n <= last; n++ {
		records = append(records, audit.Record{
			Seq: uint64(n), At: minute(n), Actor: audit.Actor{User: "ada", Token: "1f2e3d4c", From: "192.0.2.7"},
			Action: "kill", Kind: audit.Job, Name: fmt.Sprint("/job-", n), Run: "k3x9q2mz", Owner: "ada",
		})
	}
	return records
}

func openIn(t testing.TB, dir string) *Store {
	t.Helper()
	s, _, err := Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func seqs(t *testing.T, s *Store, query audit.Query) (found []uint64) {
	t.Helper()
	records, err := s.Audit(query)
	require.NoError(t, err)
	for _, record := range records {
		found = append(found, record.Seq)
	}
	return found
}

func TestAQuerySelectsAuditRecordsNewestFirst(t *testing.T) {
	s := openIn(t, t.TempDir())
	assert.Empty(t, seqs(t, s, audit.Query{}))
	require.NoError(t, s.Save(msg.Changes{Audit: kills(1, 2)}))
	require.NoError(t, s.Save(msg.Changes{Audit: kills(3, 3*auditBatch)}))

	newest, err := s.Audit(audit.Query{Limit: 1})
	require.NoError(t, err)
	assert.Equal(t, kills(3000, 3000), newest)
	assert.Len(t, seqs(t, s, audit.Query{}), 3000)
	assert.Equal(t, []uint64{2, 1}, seqs(t, s, audit.Query{Before: 3}))
	assert.Empty(t, seqs(t, s, audit.Query{Before: 1}))
	odd := kills(1, 1)
	odd[0].Name = `<"é">`
	require.NoError(t, s.Save(msg.Changes{Audit: slices.Concat(odd, kills(1, 1))}))
	for name, want := range map[string][]uint64{odd[0].Name: {3001}, "/job-7": {7}} {
		assert.Equal(t, want, seqs(t, s, audit.Query{Text: name, Match: func(r *audit.Record) bool { return r.Name == name }}))
	}
	s = openIn(t, t.TempDir())
	require.NoError(t, s.Save(msg.Changes{Audit: kills(1, 3*auditBatch)}))
	assert.Equal(t, []uint64{3000}, seqs(t, s, audit.Query{Before: 9999, Limit: 1}))
	assert.Equal(t, []uint64{3000, 2999}, seqs(t, s, audit.Query{Since: minute(2999)}))
	assert.Equal(t, []uint64{2001, 1001}, seqs(t, s, audit.Query{Limit: 2, Match: func(r *audit.Record) bool { return r.Seq%1000 == 1 }}))
}

func TestSinceLooksPastAnAuditRecordThatWasStoredLate(t *testing.T) {
	s := openIn(t, t.TempDir())
	for _, at := range []int{1, 8, 2, 3, 9} {
		require.NoError(t, s.Save(msg.Changes{Audit: kills(at, at)}))
	}
	assert.Equal(t, []uint64{5, 2}, seqs(t, s, audit.Query{Since: minute(5)}))
}

func TestCommitsGoOnWhileTheAuditLogIsSearched(t *testing.T) {
	s := openIn(t, t.TempDir())
	require.NoError(t, s.Save(msg.Changes{Audit: kills(1, 2)}))
	assert.Equal(t, []uint64{2, 1}, seqs(t, s, audit.Query{Match: func(*audit.Record) bool { return s.Save(msg.Changes{Audit: kills(3, 3)}) == nil }}))
}

func TestPruningTheAuditLogKeepsItsNewestRecordsAndTheirNumbers(t *testing.T) {
	dir := t.TempDir()
	s := openIn(t, dir)
	require.NoError(t, s.Save(msg.Changes{Audit: kills(1, 2500)}))
	for _, c := range []struct {
		retention audit.Retention
		pruned    int
	}{
		{audit.Retention{}, 0},
		{audit.Retention{KeepRecords: 100, KeepFor: 1000 * time.Hour}, 2400},
		{audit.Retention{KeepRecords: 100, KeepFor: 10 * time.Minute}, 90},
		{audit.Retention{KeepFor: time.Second}, 10},
	} {
		pruned, err := s.PruneAudit(c.retention, minute(2501))
		require.NoError(t, err)
		assert.Equal(t, c.pruned, pruned, c.retention)
	}
	require.NoError(t, s.Close())

	s = openIn(t, dir)
	require.NoError(t, s.Save(msg.Changes{Audit: kills(1, 1)}))
	assert.Equal(t, []uint64{2501}, seqs(t, s, audit.Query{}))
}

func TestABackupHasTheAuditLog(t *testing.T) {
	s, dir := openIn(t, t.TempDir()), t.TempDir()
	require.NoError(t, s.Save(msg.Changes{Audit: kills(1, 2)}))
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), takeBackup(t, s), 0o600))
	restored := openIn(t, dir)
	require.NoError(t, restored.Save(msg.Changes{Audit: kills(3, 3)}))
	assert.Equal(t, []uint64{3, 2, 1}, seqs(t, restored, audit.Query{}))
}

func TestADamagedAuditRecordIsRefused(t *testing.T) {
	s := openIn(t, t.TempDir())
	require.NoError(t, s.Save(msg.Changes{Audit: kills(1, 2)}))
	_, err := openBytes(t, t.TempDir(), bytes.ReplaceAll(takeBackup(t, s), []byte(`"user":"ada"`), []byte(`"user":"adb"`)))
	require.ErrorContains(t, err, "do not match their checksum")
}

func TestRecordsWithNoAuditBucketPassOverAuditRecords(t *testing.T) {
	require.NoError(t, Records{}.Save(msg.Changes{Audit: kills(1, 1)}))
}

// BenchmarkAFullAuditLog measures a log of as many records as are kept by default.
func BenchmarkAFullAuditLog(b *testing.B) {
	dir := b.TempDir()
	s := openIn(b, dir)
	for first := 1; first < audit.DefaultRetention.KeepRecords; first += 10_000 {
		require.NoError(b, s.Save(msg.Changes{Audit: kills(first, first+9_999)}))
	}
	_, size := s.position()
	require.NoError(b, s.Close())
	b.Run("open", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			require.NoError(b, openIn(b, dir).Close())
		}
		b.ReportMetric(float64(size>>20), "MiB")
	})
	s = openIn(b, dir)
	for name, query := range map[string]audit.Query{"newest": {Limit: 100}, "search": {Text: "/absent", Match: func(*audit.Record) bool { return false }}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := s.Audit(query)
				require.NoError(b, err)
			}
		})
	}
	b.Run("commits wait", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, s.view(func(r Records) error { r.auditBefore(500_000); return nil }))
		}
	})
}
