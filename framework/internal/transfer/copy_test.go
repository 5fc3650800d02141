package transfer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tfmesos/tfmesos/framework/client"
)

// server gives out a folder. Each of its cuts ends one archive after so many bytes.
type server struct {
	t    *testing.T
	dir  string
	cuts []int
	sent int
}

func serve(t *testing.T, files map[string]string) *server {
	s := &server{t: t, dir: t.TempDir()}
	for name, text := range files {
		s.write(name, text)
	}
	return s
}

// write keeps one time for all files, as a copy that preserves times would.
func (s *server) write(name, text string) {
	name = filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(name), 0o755))
	if target, isLink := strings.CutPrefix(text, "-> "); isLink {
		require.NoError(s.t, os.Symlink(target, name))
		return
	}
	require.NoError(s.t, errors.Join(os.WriteFile(name+".new", []byte(text), 0o644), os.Chtimes(name+".new", time.Time{}, time.Unix(1, 0)), os.Rename(name+".new", name)))
}

func (s *server) find(name string) (*Tree, error) {
	folder, err := OpenFolder(s.dir)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { folder.Close() })
	return folder.Find(s.t.Context(), "", name)
}

// copy returns one that gives up at the first break.
func (s *server) copy(name string) *Copy {
	return &Copy{
		Path: name, OnProgress: func(Progress) {}, OnBreak: func(error) {},
		List: func(ctx context.Context, after string) (list client.FileList, err error) {
			tree, err := s.find(name)
			require.NoError(s.t, err)
			page, err := tree.List(ctx, after)
			require.NoError(s.t, err)
			text, err := json.Marshal(page)
			require.NoError(s.t, err)
			return list, json.Unmarshal(text, &list)
		},
		Archive: func(ctx context.Context, span client.Span) (io.ReadCloser, error) {
			tree, err := s.find(name)
			require.NoError(s.t, err)
			var archive bytes.Buffer
			require.NoError(s.t, tree.Pack(ctx, &archive, span))
			if len(s.cuts) > 0 {
				archive.Truncate(min(s.cuts[0], archive.Len()))
				s.cuts = s.cuts[1:]
			}
			s.sent += archive.Len()
			return io.NopCloser(&archive), nil
		},
	}
}

func (s *server) breakOff(name string, to Destination, after int) {
	s.cuts = []int{after}
	_, err := s.copy(name).To(s.t.Context(), to)
	require.ErrorIs(s.t, err, ErrBroken)
	s.sent = 0
}

const mib = 1 << 20

func TestTheSameCommandGoesOnInTheMiddleOfAFile(t *testing.T) {
	files := map[string]string{"a": strings.Repeat("a", mib), "b/model": strings.Repeat("0123456", mib), "c": "c"}
	s := serve(t, map[string]string{"top/a": files["a"], "top/b/model": files["b/model"], "top/c": files["c"]})
	to := Destination{Path: filepath.Join(t.TempDir(), "new"), Name: "top"}
	s.breakOff("top", to, 7*mib)
	assert.Len(t, filesIn(t, to.Path), 1)

	result, err := s.copy("top").To(t.Context(), to)
	require.NoError(t, err)
	assert.Equal(t, Result{Path: to.Path, Files: 3, Bytes: 8*mib + 1, LeftOut: []string{}}, result, "not in new/top, although new is now a folder")
	assert.True(t, assert.ObjectsAreEqual(files, filesIn(t, to.Path)))
	assert.Less(t, s.sent, mib+mib/10)
	assert.NoDirExists(t, filepath.Join(to.Path, workFolder("top/")))
}

func TestTwoVersionsOfAFileAreNeverJoined(t *testing.T) {
	s, to := serve(t, map[string]string{"a": "old", "model": strings.Repeat("o", mib)}), Destination{Path: t.TempDir()}
	s.breakOff(".", to, mib/2)
	changed := map[string]string{"a": "new", "model": strings.Repeat("n", mib)}
	for name, text := range changed {
		s.write(name, text) // with the same size and time
	}
	_, err := s.copy(".").To(t.Context(), to)
	require.NoError(t, err)
	assert.True(t, assert.ObjectsAreEqual(changed, filesIn(t, to.Path)))

	s.cuts = []int{mib / 2}
	printing := s.copy("model")
	printing.Patience, printing.OnBreak = time.Minute, func(error) { s.write("model", strings.Repeat("x", mib)) }
	assert.ErrorContains(t, printing.Print(t.Context(), io.Discard), "has changed since the break")
}

func TestStandardOutputGetsEachByteOnce(t *testing.T) {
	text := strings.Repeat("0123456", mib)
	s := serve(t, map[string]string{"model": text})
	s.cuts = []int{mib, 100, mib}
	var out strings.Builder
	printing := s.copy("model")
	printing.Patience = time.Minute
	require.NoError(t, printing.Print(t.Context(), &out))
	assert.Equal(t, text, out.String())
}

func TestAnyBreaksAndChangesEndInAWholeCopy(t *testing.T) {
	names := []string{"a", "a-", "a.b/c", "b/a", "b/b/\xff", "b/c\n", "b0", "z\xfe/z"}
	rapid.Check(t, func(r *rapid.T) {
		s, to := serve(t, map[string]string{"link": "-> a", "a": ""}), Destination{Path: t.TempDir()}
		for round := range rapid.IntRange(1, 4).Draw(r, "rounds") {
			for _, name := range rapid.SliceOf(rapid.SampledFrom(names)).Draw(r, "written") {
				s.write(name, strings.Repeat(fmt.Sprint(round), rapid.IntRange(0, 3000).Draw(r, "size")))
			}
			s.cuts = rapid.SliceOfN(rapid.IntRange(0, 20_000), 1, 2).Draw(r, "cuts")
			if _, err := s.copy(".").To(t.Context(), to); err != nil {
				require.ErrorIs(r, err, ErrBroken)
			}
		}
		s.cuts = nil
		result, err := s.copy(".").To(t.Context(), to)
		require.NoError(r, err)
		want := filesIn(t, s.dir)
		assert.Equal(r, want, filesIn(t, to.Path))
		assert.Equal(r, len(want)-1, result.Files)
	})
}

func TestAListHasPages(t *testing.T) {
	s := serve(t, map[string]string{"a/0": "", "b": ""})
	for i := 1; i < pageSize; i++ {
		require.NoError(t, os.Link(filepath.Join(s.dir, "a/0"), filepath.Join(s.dir, "a", fmt.Sprint(i))))
	}
	first, err := s.copy(".").List(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, first.Entries, pageSize)
	second, err := s.copy(".").List(t.Context(), first.Next)
	require.NoError(t, err)
	require.Len(t, second.Entries, 2)
	assert.Equal(t, []string{"a/9999", "b", ""}, []string{second.Entries[0].Path, second.Entries[1].Path, second.Next})
}
