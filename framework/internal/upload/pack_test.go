package upload

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tree maps names to contents. Contents that start with "-> " make a link.
type tree map[string]string

func (files tree) write(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range files {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			require.NoError(t, os.Symlink(strings.ReplaceAll(target, "$DIR", dir), name))
		} else {
			require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
		}
	}
	return dir
}

func (files tree) with(empty ...string) tree {
	for _, name := range empty {
		files[name] = ""
	}
	return files
}

// pack returns an archive that a server accepts, and the headers of its files and links.
func pack(t *testing.T, dir string, leaveOut ...string) (*Archive, map[string]*tar.Header) {
	t.Helper()
	archive, err := Pack(dir, leaveOut...)
	require.NoError(t, err)
	require.NoError(t, check(bytes.NewReader(archive.Data)))
	plain, err := gzip.NewReader(bytes.NewReader(archive.Data))
	require.NoError(t, err)
	headers := map[string]*tar.Header{}
	for r := tar.NewReader(plain); ; {
		h, err := r.Next()
		if err == io.EOF {
			return archive, headers
		}
		require.NoError(t, err)
		if h.Typeflag != tar.TypeDir {
			headers[strings.TrimPrefix(h.Name, Folder+"/")] = h
		}
	}
}

func packed(t *testing.T, dir string, leaveOut ...string) string {
	t.Helper()
	_, headers := pack(t, dir, leaveOut...)
	return strings.Join(slices.Sorted(maps.Keys(headers)), " ")
}

func TestTheSameContentsGiveTheSameBytes(t *testing.T) {
	files := tree{"a.py": "1", "lib/" + strings.Repeat("é", 100): "2"}
	one, other := files.write(t), files.write(t)
	require.NoError(t, os.Chtimes(filepath.Join(other, "a.py"), time.Unix(1, 0), time.Unix(1, 0)))
	require.NoError(t, os.Chmod(filepath.Join(other, "a.py"), 0o664))
	first, _ := pack(t, one)
	second, _ := pack(t, other)
	assert.Equal(t, first.Data, second.Data)

	require.NoError(t, os.WriteFile(filepath.Join(other, "a.py"), []byte("3"), 0))
	edited, _ := pack(t, other)
	assert.NotEqual(t, first.Data, edited.Data)
}

func TestAnyUserMayReadAndRun(t *testing.T) {
	dir := tree{}.with("private", "script", "read-only").write(t)
	require.NoError(t, os.Chmod(filepath.Join(dir, "script"), 0o700|os.ModeSetuid))
	require.NoError(t, os.Chmod(filepath.Join(dir, "read-only"), 0o400))
	_, headers := pack(t, dir)
	for name, mode := range map[string]int64{"private": 0o644, "script": 0o755, "read-only": 0o444} {
		assert.Equal(t, mode, headers[name].Mode, name)
	}
}

func TestLinksAndSpecialFiles(t *testing.T) {
	dir := filepath.Join(tree{
		"outside": "", "code/a": "", "code/.gitignore": "hidden", "code/hidden": "",
		"code/lib/up": "-> ../a", "code/self": "-> .", "code/dangling": "-> later", "code/to-hidden": "-> hidden",
		"code/lib/absolute": "-> $DIR/code/a", "code/out-and-in": "-> ../code/a",
		"code/out": "-> ../outside", "code/through-self": "-> self/../outside", "code/via-out": "-> out", "code/nowhere": "-> $DIR/none",
	}.write(t), "code")
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	archive, headers := pack(t, dir)
	links := map[string]string{}
	for name, h := range headers {
		if h.Linkname != "" {
			links[name] = h.Linkname
		}
	}
	assert.Equal(t, map[string]string{
		"lib/up": "../a", "self": ".", "dangling": "later", "to-hidden": "hidden", "lib/absolute": "../a", "out-and-in": "a",
	}, links)
	assert.NotContains(t, headers, "pipe")
	warned := []string{"nowhere", "out", "pipe", "through-self", "via-out", "to-hidden"}
	require.Len(t, archive.Warnings, len(warned))
	for i, name := range warned {
		assert.Contains(t, archive.Warnings[i], fmt.Sprintf("%q", name))
	}
}

func TestIgnoreFiles(t *testing.T) {
	for _, c := range []struct {
		name      string
		files     tree
		dir, want string
	}{
		{"own folders", tree{}.with("a", ".git/HEAD", "sub/.git", "tfmesos-output/x", "sub/tfmesos-data/x", "state/tfmesos.db", "state/x"), "", "a"},
		{"own file has the last word", tree{".gitignore": "*.csv\n.*", ".tfmesosignore": "!small.csv\nb"}.with("a", "b", "big.csv", "small.csv"), "", "a small.csv"},
		{"own file replaces Docker's", tree{".dockerignore": "*", ".tfmesosignore": ".*"}.with("a"), "", "a"},
		{"Docker's is anchored", tree{".dockerignore": ".*\n*.md", ".gitignore": "b"}.with("a.md", "b", "doc/a.md"), "", "doc/a.md"},
		{"Docker's brings files back", tree{".dockerignore": "*\n!src/keep\n!**/*.py"}.with("src/keep", "src/no", "x/y/a.py", "x/no"), "", "src/keep x/y/a.py"},
		{"BOM and CRLF", tree{".gitignore": "\uFEFFb\r\n.*\r\n"}.with("a", "b"), "", "a"},
		{"UTF-16", tree{".gitignore": "\xff\xfeb\x00\r\x00\n\x00.\x00*\x00"}.with("a", "b"), "", "a"},
		{"the repository's", tree{".git/HEAD": "", ".gitignore": "*.pyc\n/src/b\n/a"}.with("src/a", "src/a.pyc", "src/b"), "src", "a"},
		{"a folder that the repository ignores", tree{".git/HEAD": "", ".gitignore": "build/"}.with("build/a"), "build", "a"},
		{"outside any repository", tree{".gitignore": "a"}.with("src/a"), "src", "a"},
	} {
		t.Run(c.name, func(t *testing.T) { assert.Equal(t, c.want, packed(t, filepath.Join(c.files.write(t), c.dir))) })
	}
}

func TestItLeavesOutWhatGitDoes(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	for _, rules := range [][2]string{
		{"*.log\n!keep.log\n/data/\n# a.py", "!*.log\n/a.py"},
		{"*\n!*/\n!*.py", ""},
		{"data/\n!data/a.py", "deep/"},
		{"data/**\n!data/a.py\n**/deep/[!a]*", "*.py  "},
		{"src/*\n!src/deep\n\\#x", "!a.py"},
	} {
		files := tree{".gitignore": rules[0], "src/.gitignore": rules[1]}
		for _, folder := range []string{"", "data/", "src/", "src/data/", "src/deep/"} {
			files.with(folder+"a.py", folder+"run.log", folder+"keep.log", folder+"#x")
		}
		dir := files.write(t)
		git := exec.Command("sh", "-c", "git init -q && git ls-files --others --exclude-per-directory=.gitignore")
		git.Dir = dir
		listed, err := git.Output()
		require.NoError(t, err)
		assert.ElementsMatch(t, strings.Fields(string(listed)), strings.Fields(packed(t, dir)), "%q", rules)
	}
}

func TestPathsAreLeftOutByIdentity(t *testing.T) {
	t.Chdir(filepath.Join(tree{"link": "-> code"}.with("code/a", "code/results/x", "code/token").write(t), "link"))
	assert.Equal(t, "a", packed(t, ".", "../link/results", "token", "", "missing"))
}

func TestRefusals(t *testing.T) {
	dir := tree{"ignored/.dockerignore": "*", "bad/.dockerignore": "["}.with("ignored/a", "file", "big/data/x", "big/y", "empty/.git").write(t)
	require.NoError(t, os.Truncate(filepath.Join(dir, "big/data/x"), MaxBytes))
	require.NoError(t, os.Truncate(filepath.Join(dir, "big/y"), 1))
	for name, words := range map[string]string{
		"missing": "no such file", "file": "not a folder", "empty": "holds no file", "ignored": "no file is left after .dockerignore",
		"bad": ".dockerignore: syntax error", "big": `largest files are "data/x" (100MiB), "y" (1B), and the largest folders "data/" (100MiB)`,
	} {
		_, err := Pack(filepath.Join(dir, name))
		assert.ErrorContains(t, err, words)
	}
}

func TestTheServerTakesAsManyFilesAsTheClientPacks(t *testing.T) {
	dir := tree{}.with("venv/0").write(t)
	for i := 1; i < MaxEntries-1; i++ {
		require.NoError(t, os.Link(filepath.Join(dir, "venv/0"), filepath.Join(dir, "venv", fmt.Sprint(i))))
	}
	archive, _ := pack(t, dir)
	assert.Equal(t, MaxEntries-1, archive.Files)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), nil, 0o600))
	_, err := Pack(dir)
	assert.ErrorContains(t, err, `most are in "venv/"`)
}
