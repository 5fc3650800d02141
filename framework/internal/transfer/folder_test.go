package transfer

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLinksThatStayInsideArriveAndNoOthers(t *testing.T) {
	s := serve(t, map[string]string{
		"private": "private", "link": "-> run", "run/up": "-> ..", "run/beside/file": "beside", "run/beside/again": "-> .",
		"run/work/model": "model", "run/work/best": "-> model", "run/work/here": "-> .", "run/work/d/best": "-> ../here/best",
		"run/work/beside": "-> ../beside", "run/work/out": "-> ../../private", "run/work/nowhere": "-> gone", "run/work/self": "-> self",
	})
	_, err := OpenFolder(filepath.Join(s.dir, "link"))
	require.ErrorIs(t, err, ErrOutside)
	s.write("run/work/absolute", "-> "+filepath.Join(s.dir, "run/work/model"))
	s.write("run/work/absolute-out", "-> "+filepath.Join(s.dir, "private"))
	s.dir = filepath.Join(s.dir, "run")
	require.NoError(t, syscall.Mkfifo(filepath.Join(s.dir, "work/pipe"), 0o600))
	for _, name := range []string{"up/private", "work/out", "work/absolute-out", "..", "/etc/hostname", "work/../../private", "a\x00b"} {
		_, err = s.find(name)
		require.ErrorIs(t, err, ErrOutside, name)
	}

	to := t.TempDir()
	result, err := s.copy("work").To(t.Context(), Destination{Path: to})
	require.NoError(t, err)
	assert.Len(t, result.LeftOut, 6)
	assert.Equal(t, map[string]string{
		"model": "model", "best": "-> model", "absolute": "-> model", "here": "-> .", "d/best": "-> ../model", "beside/file": "beside",
	}, filesIn(t, to))
}

func TestAFileThatIsWrittenToWhileItIsRead(t *testing.T) {
	old := strings.Repeat("o", 100)
	for name, test := range map[string]struct {
		flags      int
		text, want string
		from       int64
	}{
		"appended":             {flags: os.O_APPEND, text: "more"},
		"appended, in a range": {flags: os.O_APPEND, text: "more", from: 5, want: "changed"},
		"rewritten":            {flags: os.O_TRUNC, text: strings.Repeat("n", 200), want: "changed"},
		"emptied":              {flags: os.O_TRUNC, want: "shrank"},
	} {
		s := serve(t, map[string]string{"log": old})
		tree, err := s.find("log")
		require.NoError(t, err)
		file, err := tree.Open(t.Context())
		require.NoError(t, err)
		_, err = file.Seek(test.from, io.SeekStart)
		require.NoError(t, err)
		_, err = file.Read(make([]byte, 10))
		require.NoError(t, err)

		writer, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|test.flags, 0)
		require.NoError(t, err)
		_, err = writer.WriteString(test.text)
		require.NoError(t, err)
		if rest, err := io.ReadAll(file); test.want == "" {
			require.NoError(t, err, name)
			assert.Equal(t, old[10:], string(rest))
		} else {
			require.ErrorContains(t, err, test.want, name)
			assert.Less(t, len(rest), 85, "the last bytes are held back")
		}
		require.NoError(t, writer.Close())
		require.NoError(t, file.Close())
	}
}
