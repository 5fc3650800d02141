package snapshot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

type files = map[string]string

// fixture plays the command and the server, on synctest's clock.
type fixture struct {
	*testing.T
	*Folder
	mu     sync.Mutex
	opened []string
	asked  int64
}

func inBubble(t *testing.T, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t}
		f.Folder = New(t.TempDir(), func() []string {
			f.mu.Lock()
			defer f.mu.Unlock()
			return f.opened
		})
		test(f)
	})
}

func (f *fixture) write(written files) {
	for name, text := range written {
		path := filepath.Join(f.dir, name)
		require.NoError(f, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644), os.Chtimes(path, time.Now(), time.Now())))
	}
}

func (f *fixture) keepOpen(names ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opened = nil
	for _, name := range names {
		f.opened = append(f.opened, filepath.Join(f.dir, name))
	}
}

// snapshot returns the files that come with the next one, which the server then stores.
func (f *fixture) snapshot() (copied files, index *pb.Index) {
	f.asked++
	f.Answer(context.Background(), &pb.SnapshotRequest{Take: f.asked, Stored: f.asked - 1})
	data, err := os.ReadFile(filepath.Join(f.snapshotDir(), pb.IndexFile))
	require.NoError(f, err)
	copied, index = files{}, &pb.Index{}
	require.NoError(f, proto.Unmarshal(data, index))
	for i, entry := range index.Entries {
		if entry.Beside {
			data, err := os.ReadFile(filepath.Join(f.snapshotDir(), strconv.Itoa(i)))
			require.NoError(f, err)
			copied[string(entry.Path)] = string(data)
		}
	}
	return copied, index
}

func TestASnapshotHasWhatTheServerLacks(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.write(files{"a": "1", "b/c": "1"})
		copied, _ := f.snapshot()
		assert.Equal(t, files{"a": "1", "b/c": "1"}, copied)

		f.write(files{"a": "2"})
		copied, index := f.snapshot()
		assert.Equal(t, files{"a": "2"}, copied)
		assert.Len(t, index.Entries, 3)

		f.asked++ // that one never reached the server
		copied, _ = f.snapshot()
		assert.Equal(t, files{"a": "2"}, copied)
		left, _ := os.ReadDir(filepath.Join(f.sandbox, pb.SandboxCopy))
		assert.Len(t, left, 1, "earlier snapshots take no room")
	})
}

func TestAFolderHasChangedUntilItsSnapshotIsStored(t *testing.T) {
	inBubble(t, func(f *fixture) {
		assert.False(t, f.Changed())
		f.write(files{"a": "1"})
		assert.True(t, f.Changed())
		f.snapshot()
		assert.True(t, f.Changed())
		f.Answer(t.Context(), &pb.SnapshotRequest{Stored: f.asked})
		assert.False(t, f.Changed())
		require.NoError(t, os.Remove(filepath.Join(f.dir, "a")))
		assert.True(t, f.Changed())
	})
}

func TestAFolderThatWasEmptiedIsNotUnused(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.snapshot()
		require.NoError(t, f.Finish(nil))
		assert.True(t, f.Unused())

		f.write(files{"a": "1"})
		f.snapshot()
		require.NoError(t, errors.Join(os.Remove(filepath.Join(f.dir, "a")), f.Finish(nil)))
		assert.False(t, f.Unused(), "the server has a file to remove")
	})
}

func TestASnapshotWaitsForTheRestOfACheckpoint(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.write(files{"data": "1"})
		time.AfterFunc(time.Second, func() { f.write(files{"index": "1"}) })
		copied, index := f.snapshot()
		assert.Equal(t, files{"data": "1", "index": "1"}, copied)
		assert.False(t, index.Partial)
	})
}

func TestAnOpenFileHoldsBackItsFolderForAWhile(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.write(files{"all/step-1/a": "1"})
		f.snapshot()
		f.write(files{"all/step-2/a": "2", "all/step-2/variables/b": "half", "all/step-1/b": "1", "train.log": "line", "result": "1"})
		f.keepOpen("all/step-2/variables/b", "train.log")
		copied, index := f.snapshot()
		assert.Equal(t, files{"all/step-1/b": "1", "train.log": "line", "result": "1"}, copied)
		assert.True(t, index.Partial)
		assert.Len(t, index.Entries, 6, "not even the new folder")

		time.Sleep(holdsFolder)
		copied, _ = f.snapshot()
		assert.Equal(t, files{"all/step-2/a": "2"}, copied)
		f.keepOpen()
		copied, _ = f.snapshot()
		assert.Equal(t, files{"all/step-2/variables/b": "half"}, copied)
	})
}

func TestAFileThatIsAlwaysOpenKeepsNoFrequentCheckpointOut(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.write(files{"database": "1"})
		f.keepOpen("database")
		f.snapshot()
		time.Sleep(holdsTop)
		stop := wait.Background(context.Background(), func(ctx context.Context) {
			for again := true; again; again = wait.Sleep(ctx, 701*time.Millisecond) {
				f.write(files{"model": "whole"})
			}
		})
		defer stop()
		synctest.Wait()
		copied, _ := f.snapshot()
		assert.Equal(t, files{"model": "whole"}, copied)
	})
}

func TestWhichFilesACommandLeavesHalfWritten(t *testing.T) {
	for name, c := range map[string]struct {
		term, handled, kill bool
		exitCode            int
		cutOff              bool
	}{
		"a failure of its own":         {exitCode: 1},
		"a crash":                      {exitCode: 137, cutOff: true},
		"no handler":                   {term: true, exitCode: 143, cutOff: true},
		"a handler that ends the save": {term: true, handled: true, exitCode: 143},
		"a handler that is too slow":   {term: true, handled: true, kill: true, exitCode: 137, cutOff: true},
	} {
		inBubble(t, func(f *fixture) {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			f.write(files{"model": "half"})
			f.keepOpen("model")
			watch, term, kill := f.Watch(ctx), make(chan struct{}), make(chan struct{})
			termed, killed := watch.Before(ctx, term, kill)
			if synctest.Wait(); c.term {
				close(term)
				<-termed
			}
			if time.Sleep(time.Second); c.handled {
				f.write(files{"model": "more"})
			}
			if c.kill {
				close(kill)
				<-killed
			}
			assert.Equal(t, c.cutOff, len(watch.CutOff(c.exitCode).GetPaths()) > 0, name)
		})
	}
}
