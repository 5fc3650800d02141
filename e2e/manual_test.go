package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestTheManualsCommandsRun runs a page's blocks in order, in one shell, in a copy of the repository:
//
//   - Every sh block runs, unless the line before it is <!-- not run: WHY -->. Each command must succeed,
//     or exit as a closing "# exits N" says. Only "make test" is left out, since it is what is running.
//   - Any block after <!-- file: NAME --> is saved under that name.
//   - A text block lists lines that the last sh block must have printed, in order. In them, … is any text.
//
// Port 8080 stands for a free one, and the command after "tfmesos serve … &" waits for the server.
func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	for _, page := range []string{"README.md", "docs/first-job.md"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			needTensorFlow(t)
			home, port := scratch(t), freePort(t)
			steps := readSteps(strings.ReplaceAll(read(t, "..", page), ":8080", ":"+port))
			require.NotEmpty(t, steps)

			script := "set -eo pipefail\ntrap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\ntrap 'echo \"failed: $BASH_COMMAND\"' ERR\n"
			for i, step := range steps {
				script += fmt.Sprintf("exec >~/printed.%d 2>&1\n%s", i, step.script)
			}
			shell := exec.Command("bash", "-c", script)
			shell.Dir, shell.Env = copyOfRepository(t, home), newcomersEnv(t, home, port)
			p := start(t, shell)
			<-p.exited // go test's own timeout bounds it, since a page may build and import much

			for i, step := range steps {
				printed := read(t, home, fmt.Sprint("printed.", i))
				if _, err := os.Stat(filepath.Join(home, fmt.Sprint("printed.", i+1))); err != nil {
					require.Zero(t, p.wait(), "%s\nprinted:\n%s", step.script, printed)
				}
				assert.Regexp(t, step.prints, strings.Join(strings.Fields(printed), " "), step.script)
			}
		})
	}
}

// step is a block of a page as shell code, and a pattern for what that prints.
type step struct{ script, prints string }

var (
	fencedBlock  = regexp.MustCompile("(?ms)^(?:<!-- (not run|file): ([^\n]*?) -->\n+)?```(\\w*)\n(.*?)^```$")
	expectedExit = regexp.MustCompile(`(?m)^(.*?) +# exits (\d+).*$`)
	runsTheTests = regexp.MustCompile(`(?m)^make test( .*)?$`)
	startsServer = regexp.MustCompile(`(?m)^tfmesos serve .*&( +#.*)?$`)
)

func readSteps(page string) []step {
	var steps []step
	ran := false
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		switch mark, name, language, text := block[1], block[2], block[3], block[4]; {
		case mark == "not run":
			ran = false
		case mark == "file":
			steps = append(steps, step{script: fmt.Sprintf("cat >%q <<'END_OF_FILE'\n%sEND_OF_FILE\n", name, text)})
		case language == "sh" || language == "bash" || language == "shell":
			text = runsTheTests.ReplaceAllString(text, ":")
			text = expectedExit.ReplaceAllString(text, `status=0; { $1; } || status=$$?; test $$status = $2`)
			text = startsServer.ReplaceAllString(text, "$0\nuntil tfmesos ls >/dev/null 2>&1; do kill -0 $$!; sleep 0.05; done")
			steps, ran = append(steps, step{script: text}), true
		case language == "text" && ran:
			for line := range strings.Lines(text) {
				words := regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))
				steps[len(steps)-1].prints += strings.ReplaceAll(words, "…", ".*") + ".*"
			}
		}
	}
	return steps
}

// copyOfRepository holds what a clone would, with the changes that are not committed yet.
func copyOfRepository(t *testing.T, home string) string {
	dir := filepath.Join(home, "tfmesos")
	require.NoError(t, os.Mkdir(dir, 0o755))
	out, err := exec.Command("bash", "-ec", `cd ..; git ls-files -z --cached --others --exclude-standard |
		tar --null --ignore-failed-read -cT - | tar -xC "$1"`, "-", dir).CombinedOutput()
	require.NoError(t, err, string(out))
	return dir
}

// newcomersEnv has a new home, whose .local/bin is on the PATH as a login puts it there, but Go's caches as they are.
func newcomersEnv(t *testing.T, home, port string) []string {
	config := filepath.Join(home, "config.json")
	require.NoError(t, os.WriteFile(config, []byte(`{"listen": "127.0.0.1:`+port+`"}`), 0o600))
	env := append(os.Environ(), "HOME="+home, "PATH="+home+"/.local/bin:"+os.Getenv("PATH"), "TFMESOS_CONFIG="+config)
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOENV"} {
		value, err := exec.Command("go", "env", name).Output()
		require.NoError(t, err)
		env = append(env, name+"="+strings.TrimSpace(string(value)))
	}
	return env
}
