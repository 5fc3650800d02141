package upload

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inGit writes a tree and runs a script in it, for a user whose home folder is home/ in there.
func inGit(t *testing.T, files tree, script string) (dir, output string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	dir = files.write(t)
	t.Setenv("HOME", filepath.Join(dir, "home"))
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=a -c user.email=a@example.com -c protocol.file.allow=always "$@"; }; `+script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return dir, string(out)
}

func leftOut(t *testing.T, dir string) (lines []string) {
	archive, _ := pack(t, dir)
	for _, o := range archive.LeftOut {
		lines = append(lines, o.Name+" "+o.Reason)
	}
	return lines
}

func TestIgnoreFiles(t *testing.T) {
	for _, c := range []struct {
		name      string
		files     tree
		dir, want string
	}{
		{"own folders", tree{}.with("a", ".git/HEAD", "sub/.git", "tfmesos-output/x", "sub/tfmesos-data/x", "state/tfmesos.db", "state/x"), "", "a"},
		{"own file has the last word", tree{".gitignore": "*.csv\n.*", OwnIgnore: "!small.csv\nb"}.with("a", "b", "big.csv", "small.csv"), "", "a small.csv"},
		{"own file adds to Docker's", tree{".dockerignore": "private\nb", OwnIgnore: ".*\n!b"}.with("a", "b", "private/x"), "", "a b"},
		{"a file in an ignored folder", tree{".gitignore": "data/\n.*", OwnIgnore: "!data/*/vocab"}.with("data/en/vocab", "data/en/big", "data/x"), "", "data/en/vocab"},
		{"a folder in one", tree{".gitignore": "data/\n*.pyc\n.*", OwnIgnore: "!data/en/"}.with("data/en/a", "data/en/a.pyc", "data/x"), "", "data/en/a"},
		{"a folder of Docker's", tree{".dockerignore": "data\n**/*.pyc\n.*", OwnIgnore: "!data/"}.with("data/a", "data/a.pyc"), "", "data/a"},
		{"Docker's is anchored", tree{".dockerignore": ".*\n*.md", ".gitignore": "b"}.with("a.md", "b", "doc/a.md"), "", "doc/a.md"},
		{"Docker's brings files back", tree{".dockerignore": "*\n!src/keep\n!**/*.py"}.with("src/keep", "src/no", "x/y/a.py", "x/no"), "", "src/keep x/y/a.py"},
		{"BOM and CRLF", tree{".gitignore": "\uFEFFb\r\n.*\r\n"}.with("a", "b"), "", "a"},
		{"accents as macOS lists them", tree{OwnIgnore: "donn\u00e9es\n.*"}.with("a", "donne\u0301es/b"), "", "a"},
		{"CR", tree{OwnIgnore: "b\r.*\r"}.with("a", "b"), "", "a"},
		{"UTF-16", tree{".gitignore": "\xff\xfeb\x00\r\x00\n\x00.\x00*\x00"}.with("a", "b"), "", "a"},
		{"the repository's", tree{".git/HEAD": "", ".gitignore": "*.pyc\n/src/b\n/a"}.with("src/a", "src/a.pyc", "src/b"), "src", "a"},
		{"a folder that the repository ignores", tree{".git/HEAD": "", ".gitignore": "build/\n*.log"}.with("build/x/a", "build/x/a.log"), "build/x", "a"},
		{"outside any repository", tree{".gitignore": "a"}.with("src/a"), "src", "a"},
	} {
		t.Run(c.name, func(t *testing.T) { assert.Equal(t, c.want, packed(t, filepath.Join(c.files.write(t), c.dir))) })
	}
}

func TestWhatGitTracksIsSentAndTheRestIsListed(t *testing.T) {
	files := tree{".gitignore": "*.yaml\nlogs/\ndata/", ".dockerignore": "*.json", OwnIgnore: "big"}.
		with("tracked.yaml", "local.yaml", "tracked.json", "local.json", "logs/1", "logs/2", "data/vocab", "data/corpus", "big", "new.py")
	dir, _ := inGit(t, files, "git init -q; git add -f tracked.* data/vocab big")
	t.Setenv("GIT_INDEX_FILE", filepath.Join(dir, "none")) // as in a hook
	assert.Equal(t, ".dockerignore .gitignore .tfmesosignore data/vocab new.py tracked.json tracked.yaml", packed(t, dir))
	assert.Equal(t, []string{"big .tfmesosignore", "data/corpus .gitignore", "local.json .dockerignore", "local.yaml .gitignore", "logs/ .gitignore"}, leftOut(t, dir))

	t.Setenv("PATH", "")
	_, err := Options{}.Pack(dir)
	assert.ErrorContains(t, err, `.gitignore names "data", which is sent only if Git tracks it, but Git cannot be asked`)
}

func TestAllThatGitIgnoresStaysOut(t *testing.T) {
	const repository = "cd r; git init -q; "
	for _, c := range []struct {
		name, script, dir, want string
		files                   tree
	}{
		{"info/exclude", repository + "echo b >.git/info/exclude", "r", "a", tree{}.with("r/a", "r/b")},
		{"from a folder below", repository + "echo /src/b >.git/info/exclude; git add -f src/c", "r/src", "a c", tree{"r/.gitignore": "c\nd"}.with("r/src/a", "r/src/b", "r/src/c", "r/src/d")},
		{"the usual global file", repository, "r", "a", tree{"home/.config/git/ignore": "b"}.with("r/a", "r/b")},
		{"core.excludesFile", repository + "git config --global core.excludesFile '~/ignore'", "r", "a c", tree{"home/ignore": "b", "home/.config/git/ignore": "c"}.with("r/a", "r/b", "r/c")},
		{"which .gitignore overrides", repository, "r", "a", tree{"home/.config/git/ignore": "*", "r/.gitignore": "!a"}.with("r/a", "r/b")},
		{"in no repository", "", "r", "a", tree{"home/.config/git/ignore": "b"}.with("r/a", "r/b")},
		{"core.ignoreCase", repository + "git config core.ignoreCase true; git add -f A.LOG", "r", "A.LOG", tree{"r/.gitignore": "*.Log\n.*"}.with("r/A.LOG", "r/b.log")},
		{"a worktree", repository + "git add a; git commit -qm a; git worktree add -q ../w; echo '[ab]' >.git/info/exclude; touch ../w/b ../w/c", "w", "a c", tree{}.with("r/a")},
		{
			"a submodule", "(cd s; git init -q; git add -f .; git commit -qm a); " + repository +
				"git submodule -q add ../s lib; echo d >.git/modules/lib/info/exclude; touch lib/b.tmp lib/c.log lib/d",
			"r", "lib/.gitignore lib/a.tmp lib/c.log", tree{"s/.gitignore": "*.tmp", "r/.gitignore": "*.log\n/.gitignore", "r/" + OwnIgnore: "/.*"}.with("s/a.tmp", "r/c.log"),
		},
		{"an ignored repository", "(cd r/other; git init -q; git add a); " + repository, "r", "a", tree{"r/.gitignore": "other\n.*"}.with("r/a", "r/other/a")},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, _ := inGit(t, c.files, c.script)
			assert.Equal(t, c.want, packed(t, filepath.Join(dir, c.dir)))
		})
	}
}

func TestItLeavesOutWhatGitDoes(t *testing.T) {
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
		dir, listed := inGit(t, files, "git init -q; git add -f src/data/run.log; git ls-files --cached --others --exclude-standard")
		assert.ElementsMatch(t, strings.Fields(listed), strings.Fields(packed(t, dir)), "%q", rules)
	}
}

func TestAnIgnoreFileThatCannotMeanWhatItSaysIsRefused(t *testing.T) {
	for text, words := range map[string]string{
		"# a\\b\n\\#a\\ b\ndata\\raw":         `.tfmesosignore:3: "data\\raw" has a backslash`,
		"a\n[[:nope:]]":                       ".tfmesosignore:2: ",
		"donn\xe9es":                          "is not UTF-8",
		"a\x00\n\x00":                         "is not text",
		strings.Repeat("a", maxIgnoreBytes+1): "larger than 1 MiB",
	} {
		_, err := Options{}.Pack(tree{OwnIgnore: text}.write(t))
		assert.ErrorContains(t, err, words)
	}
}

// FuzzIgnoreFiles checks that, whatever the three files say, each file is either sent or listed.
func FuzzIgnoreFiles(f *testing.F) {
	f.Add("*.log\n!keep.log\ndata/", "!data/*/b\n!/", "*\n!**/a")
	f.Add("\xff\xfea\x00", "![a-\n!**/\n!data/../x", "data\n!data/x/b")
	names := []string{".env", "a", "keep.log", "data/a", "data/x/b"}
	dir := f.TempDir()
	require.NoError(f, os.MkdirAll(filepath.Join(dir, "data/x"), 0o700))
	for _, name := range names {
		require.NoError(f, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	f.Setenv("PATH", "") // Git is not needed outside a repository, and starting it is slow
	f.Fuzz(func(t *testing.T, git, own, docker string) {
		for name, text := range map[string]string{gitIgnore: git, OwnIgnore: own, dockerIgnore: docker} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		l, err := Options{}.list(dir)
		if err != nil {
			return
		}
		for _, name := range names {
			omitted := false
			for _, o := range l.leftOut {
				omitted = omitted || o.Name == name || strings.HasSuffix(o.Name, "/") && strings.HasPrefix(name, o.Name)
			}
			require.NotEqual(t, omitted, l.listed[name], name)
		}
		require.True(t, !l.listed[".env"] || strings.Contains(strings.NewReplacer("\x00", "", `\`, "").Replace(own), ".env"))
	})
}

func TestAnArchiveKnowsItsCommit(t *testing.T) {
	const commit = `git init -q; git add .; git commit -qm first; git rev-parse HEAD; `
	for script, dirty := range map[string]bool{
		commit + "touch code/a code/b.log other": false, commit + "echo >> top": false,
		commit + "echo >> code/a": true, commit + "touch code/new": true, commit + "git rm -q code/b": true,
	} {
		dir, head := inGit(t, tree{".gitignore": "*.log", "top": "", "code/a": "", "code/b": ""}, script)
		archive, _ := pack(t, dir+"/code")
		assert.Equal(t, []any{strings.TrimSpace(head), dirty}, []any{archive.Commit, archive.Dirty}, script)
	}
	for _, script := range []string{"true", "git init -q; git add .", "git init -q; git add top; git commit -qm first"} {
		dir, _ := inGit(t, tree{"top": "", "code/a": ""}, script)
		archive, _ := pack(t, dir+"/code")
		assert.Empty(t, archive.Commit, script)
	}
}
