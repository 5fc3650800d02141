package store

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func sampleRun(seq uint64, padding int) *job.Run {
	run := sample().Runs[0]
	run.Seq, run.ID, run.Submission, run.LastFailure = seq, fmt.Sprint("r", seq), fmt.Sprint("r", seq), strings.Repeat("x", padding)
	return run
}

func adding(runs ...*job.Run) msg.Changes {
	changes := msg.Changes{Runs: runs}
	for _, run := range runs {
		changes.Tasks = append(changes.Tasks, msg.TaskOf{Run: run, Task: run.Tasks[0]})
	}
	return changes
}

// usedFile returns a store with branch pages, records longer than a page, and free pages.
func usedFile(t testing.TB) []byte {
	dir := t.TempDir()
	s, _, err := Open(dir)
	require.NoError(t, err)
	for seq := range uint64(3) {
		require.NoError(t, s.Save(adding(sampleRun(3*seq, 0), sampleRun(3*seq+1, 0), sampleRun(3*seq+2, int(seq)*3000))))
	}
	require.NoError(t, s.Save(msg.Changes{FrameworkID: new("f"), Pruned: []*job.Run{sampleRun(4, 0)}}))
	require.NoError(t, s.Close())
	data, err := os.ReadFile(filepath.Join(dir, FileName))
	require.NoError(t, err)
	return data[:used(data)]
}

// used returns how much of a file bbolt has allotted.
func used(data []byte) int {
	one, _ := readMeta(bytes.NewReader(data), 0)
	other, _ := readMeta(bytes.NewReader(data), one.pageSize)
	return int(max(one.pages, other.pages) * one.pageSize)
}

// openBytes opens a file with that content, and checks that a refusal names it and leaves it alone.
func openBytes(t testing.TB, dir string, data []byte) (msg.Snapshot, error) {
	t.Helper()
	path := filepath.Join(dir, FileName)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	s, snapshot, err := Open(dir)
	if err == nil {
		require.NoError(t, s.Close())
		return snapshot, nil
	}
	require.ErrorContains(t, err, path)
	require.ErrorContains(t, err, "It has not been changed")
	after, readErr := os.ReadFile(path)
	require.NoError(t, readErr)
	require.True(t, bytes.Equal(data, after), "the file was changed")
	return snapshot, err
}

func TestAFileThatCannotBeReadIsRefusedUntouched(t *testing.T) {
	written := func(change func(buckets map[string]map[string]string)) []byte {
		buckets := format1(t)
		change(buckets)
		data, err := os.ReadFile(filepath.Join(write(t, buckets), FileName))
		require.NoError(t, err)
		return data
	}
	good, pageSize := usedFile(t), os.Getpagesize()
	zeroed := func(from, to int) []byte {
		data := bytes.Clone(good)
		clear(data[from:to])
		return data
	}
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"newer": {
			written(func(b map[string]map[string]string) { b["meta"][hex.EncodeToString(formatKey)] = "6" }),
			"a newer tfmesos wrote it, in format 6, and this one reads up to format 5. It has not been changed; upgrade tfmesos",
		},
		"a record that is no JSON": {written(func(b map[string]map[string]string) { b["runs"]["0000000000000007"] = "{" }), "it is damaged: run"},
		"another program's":        {written(func(b map[string]map[string]string) { clear(b); b["other"] = nil }), "not a tfmesos store"},
		"text":                     {[]byte(`{"id": "/mnist"}`), "not a tfmesos store"},
		"empty":                    {[]byte{}, "it is damaged: it is empty"},
		"all zeros":                {zeroed(0, len(good)), "its start has been overwritten"},
		"both headers zeroed":      {zeroed(0, 2*pageSize), "its start has been overwritten"},
		"all but headers zeroed":   {zeroed(2*pageSize, len(good)), "has been overwritten"},
		"cut short":                {good[:len(good)-1], "cut short"},
		"cut to its headers":       {good[:2*pageSize], "cut short"},
		"cut to one header":        {good[:100], "cut short"},
		"another command": {
			bytes.ReplaceAll(good, []byte(`"cmd":"true"`), []byte(`"cmd":"trud"`)),
			"do not match their checksum. It has not been changed; restore a backup",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := openBytes(t, t.TempDir(), c.data)
			require.ErrorContains(t, err, c.want)
		})
	}
}

// Much of a file is free or padding, so damage may be harmless. It must never be misread.
func TestDamageIsRefusedOrChangesNothing(t *testing.T) {
	good, dir, pageSize := usedFile(t), t.TempDir(), os.Getpagesize()
	want, err := openBytes(t, dir, good)
	require.NoError(t, err)
	require.Len(t, want.Runs, 8)

	random, refused := rand.New(rand.NewPCG(1, 1)), 0
	const tries = 600
	for try := range tries {
		data, page := bytes.Clone(good), random.IntN(len(good)/pageSize)*pageSize
		switch try % 5 {
		case 0:
			data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		case 1, 2: // where a page keeps its counts and offsets
			data[page+random.IntN(96)] ^= 1 << random.IntN(8)
		case 3:
			clear(data[random.IntN(len(data)/512)*512:][:512])
		case 4: // a write that went to the wrong place
			copy(data[2*pageSize:][page%(len(data)-2*pageSize):], good[random.IntN(len(good)/pageSize)*pageSize:][:pageSize])
		}
		if got, err := openBytes(t, dir, data); err != nil {
			refused++
		} else if !assert.ObjectsAreEqual(want, got) {
			require.Equal(t, want, got, "try %d", try)
		}
	}
	assert.Greater(t, refused, tries/4)
}

// bbolt's own Check passes such a file, whose records are all there. The next saves then list a page twice, or panic.
func TestAnIndexKeyThatHasLostABitIsRefused(t *testing.T) {
	dir := t.TempDir()
	s, _, err := Open(dir)
	require.NoError(t, err)
	for seq := uint64(5); seq < 30; seq += 2 {
		require.NoError(t, s.Save(adding(sampleRun(seq, 0))))
	}
	var root int
	require.NoError(t, s.db.View(func(tx *bolt.Tx) error {
		root = int(tx.Bucket(runBucket).Root()) * os.Getpagesize()
		return nil
	}))
	require.NoError(t, s.Close())
	data, err := os.ReadFile(filepath.Join(dir, FileName))
	require.NoError(t, err)

	five := runKey(sampleRun(5, 0))
	data[root+bytes.LastIndex(data[root:][:os.Getpagesize()], five)+len(five)-1] = 4
	_, err = openBytes(t, dir, data)
	require.ErrorContains(t, err, "it is damaged")
}

func TestASoundFileIsNeverRefused(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(2, 2))
	var kept []*job.Run
	for round := range uint64(12) {
		s, stored, err := Open(dir)
		require.NoError(t, err)
		require.Len(t, stored.Runs, len(kept))
		s.db.NoSync = true
		for commit := range uint64(10) {
			var added []*job.Run
			for i := range uint64(random.IntN(30)) {
				added = append(added, sampleRun(round*1000+commit*100+i, random.IntN(3)*random.IntN(4000)))
			}
			changes := adding(added...)
			for kept = append(kept, added...); len(kept) > 0 && random.IntN(2+int(round)*3) > 0; {
				i := random.IntN(2) * random.IntN(len(kept))
				changes.Pruned, kept = append(changes.Pruned, kept[i]), append(kept[:i:i], kept[i+1:]...)
			}
			require.NoError(t, s.Save(changes))
		}
		require.NoError(t, s.Close())
	}
	assert.Len(t, reopen(t, dir).Runs, len(kept))
}

func FuzzOpen(f *testing.F) {
	good := usedFile(f)
	f.Add(uint32(16), []byte{0xFF})
	f.Add(uint32(3*4096+10), []byte{0xFF, 0xFF, 0xFF, 0xFF})
	f.Fuzz(func(t *testing.T, offset uint32, patch []byte) {
		data := bytes.Clone(good)
		copy(data[int(offset)%len(data):], patch)
		if snapshot, err := openBytes(t, t.TempDir(), data); err == nil {
			require.Len(t, snapshot.Runs, 8)
		}
	})
}
