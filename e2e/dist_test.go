package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runBash runs a script in dir, with the arguments as $1 and so on, and returns its standard output.
func runBash(t testing.TB, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "-"}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	// What make test was given is not for the makes that run here.
	cmd.Env = append(os.Environ(), "MAKEFLAGS=", "DESTDIR=")
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", script, &stderr)
	return strings.TrimSpace(string(out))
}

func needPrograms(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			t.Skipf("no %s on PATH", name)
		}
	}
}

// cloneOfWorkingTree returns a clone, made through a URL, of the source as it is now.
func cloneOfWorkingTree(t testing.TB) string {
	t.Helper()
	needPrograms(t, "git", "make")
	origin, clone := t.TempDir(), filepath.Join(t.TempDir(), "tfmesos")
	runBash(t, "..", `
		unset "${!GIT_@}"
		export GIT_CONFIG_GLOBAL=/dev/null
		git init --quiet "$1"
		git --git-dir="$1/.git" --work-tree=. add --all
		git -C "$1" -c user.name=test -c user.email=test@example.invalid commit --quiet --message Snapshot
		git -C "$1" tag v1.2.0-rc1
		git clone --quiet "file://$1" "$2"
		rm -rf "$1/.git"`, origin, clone)
	return clone
}

// submitInstalled runs a tfmesos that PATH reaches only through a link.
func submitInstalled(t *testing.T, program string, job func(*cluster) app) *process {
	c, links := newCluster(t, onProcesses, agentGPUs{count: 4}), t.TempDir()
	require.NoError(t, os.Symlink(program, filepath.Join(links, "tfmesos")))
	cmd := exec.Command("sh", "-c", `exec tfmesos submit --output json "$@"`, "-", c.files(job(c))[0])
	cmd.Args = append(cmd.Args, c.flags...)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), "PATH="+links+":"+os.Getenv("PATH"))
	return start(t, cmd)
}

func trivialJob(c *cluster) app { return c.app("/trivial", "true", 0) }

func runsTheMainJob(t *testing.T, program string) {
	task := submitInstalled(t, program, func(c *cluster) app {
		return c.app("/main", "true", 2).withTensorFlow(t)
	}).expect(0).jobs()[0].Tasks[0]
	assert.True(t, task.Simulated)
	assert.Len(t, task.GPUs, 2)
	assert.Equal(t, "tensorflow", task.Report.Source)
	assert.Equal(t, []string{"/device:GPU:0", "/device:GPU:1"}, gpusSeen(task))
}

// refusesABadExecutor spoils the installation.
func refusesABadExecutor(t *testing.T, program string) {
	executor, err := filepath.EvalSymlinks(program + "-executor")
	require.NoError(t, err)
	require.NoError(t, os.Remove(executor))
	said := submitInstalled(t, program, trivialJob).expect(2).stderr.String()
	assert.Contains(t, said, "cannot find the executor: open "+executor)
	assert.Contains(t, said, "make install")

	runBash(t, "", `cp "$BASH" "$1"`, executor)
	said = submitInstalled(t, program, trivialJob).expect(2).stderr.String()
	assert.Contains(t, said, executor+" cannot be the executor: it is linked dynamically")
	assert.Contains(t, said, "CGO_ENABLED=0")
}

func TestEachInstallWorksWithoutTheCheckout(t *testing.T) {
	t.Parallel()
	needPrograms(t, "dpkg-deb")
	clone, dist, root := cloneOfWorkingTree(t), t.TempDir(), scratch(t)
	runBash(t, clone, `
		unset VERSION
		make install PREFIX="$1/made"
		make dist TARGETS="linux-$2" EXECUTORS="$2" DIST="$3"`, root, runtime.GOARCH, dist)
	require.NoError(t, os.RemoveAll(clone))

	deb, archive := "tfmesos_1.2.0~rc1_"+runtime.GOARCH+".deb", "tfmesos_1.2.0~rc1_linux_"+runtime.GOARCH
	runBash(t, dist, `dpkg-deb --extract "$2" "$1/deb"; tar -C "$1" -xzf "$3.tar.gz"`, root, deb, archive)

	t.Run("checksums", func(t *testing.T) {
		var want string
		for _, name := range []string{deb, archive + ".tar.gz"} {
			want += fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, dist, name))), name)
		}
		assert.Equal(t, want, read(t, dist, "SHA256SUMS"))
	})
	t.Run("package", func(t *testing.T) {
		assert.Equal(t, "1.2.0~rc1", runBash(t, dist, `dpkg-deb --field "$1" Version`, deb))
		assert.Equal(t, "/etc/tfmesos/config.json", runBash(t, dist, `dpkg-deb --info "$1" conffiles`, deb))
		assert.Equal(t, "root/root", runBash(t, dist, `dpkg-deb --contents "$1" | cut -d' ' -f2 | sort -u`, deb))
		assert.Equal(t, read(t, "../LICENSE"), read(t, root, "deb/usr/share/doc/tfmesos/copyright"))
		for file, text := range map[string]string{
			"bash-completion/completions/tfmesos":    "complete -o default",
			"zsh/vendor-completions/_tfmesos":        "#compdef tfmesos",
			"fish/vendor_completions.d/tfmesos.fish": "complete -c tfmesos",
		} {
			assert.Contains(t, read(t, root, "deb/usr/share", file), text)
		}
	})
	t.Run("the unit's command serves with the packaged settings", func(t *testing.T) {
		command := runBash(t, root, `sed -n 's/^ExecStart=//p' deb/lib/systemd/system/tfmesos.service`)
		args := strings.Fields(command)
		for i, arg := range args {
			if filepath.IsAbs(arg) {
				args[i] = filepath.Join(root, "deb", arg)
			}
		}
		server := start(t, exec.Command(args[0], append(args[1:], "--listen", "127.0.0.1:0", "--containerizer", "process")...))
		server.awaitOutput("listening on http://127.0.0.1")
		assert.FileExists(t, filepath.Join(root, "deb/var/lib/tfmesos/tfmesos.db"))
	})
	t.Run("the agent's unit is there, as the manual has it, and is not enabled", func(t *testing.T) {
		const unit = "deb/lib/systemd/system/tfmesos-agent.service"
		assert.Equal(t, read(t, root, unit), read(t, root, archive, "service/tfmesos-agent.service"))
		settings := runBash(t, root, `sed -n 's/^EnvironmentFile=//p' "$1"`, unit)
		assert.Contains(t, read(t, root, "deb/usr/share/doc/tfmesos/docs/hosts.md"), "tee "+settings+"\n")
		assert.Contains(t, read(t, root, unit), "\nKillMode=process\n", "a restart of the agent would end its tasks")
		assert.Empty(t, runBash(t, root, `find deb -name '*.wants'`))
	})
	for name, dir := range map[string]string{"deb": "deb/usr/bin", "archive": archive, "make install": "made/bin"} {
		t.Run(name, func(t *testing.T) {
			program := filepath.Join(root, dir, "tfmesos")
			assert.Equal(t, "tfmesos v1.2.0-rc1", runBash(t, root, `"$1" --version`, program))
			assert.Contains(t, runBash(t, root, `"$1"/tfrun --help`, dir), "--nworker")
			runsTheMainJob(t, program)
			refusesABadExecutor(t, program)
		})
	}
}

// The fix that the error names must work.
func TestGoInstallIsToldHowToGetTheExecutor(t *testing.T) {
	bin := scratch(t)
	install := func(command string) {
		runBash(t, "..", `export GOBIN=$1 GOFLAGS="$(go env GOFLAGS) -trimpath"; `+command, bin)
	}
	install("CGO_ENABLED=0 go install ./framework/cmd/tfmesos")
	said := submitInstalled(t, filepath.Join(bin, "tfmesos"), trivialJob).expect(2).stderr.String()
	_, fix, found := strings.Cut(said, "or with ")
	require.True(t, found, said)

	install(fix)
	submitInstalled(t, filepath.Join(bin, "tfmesos"), trivialJob).expect(0)
}

func TestDistRefusesAnUnknownTarget(t *testing.T) {
	needPrograms(t, "make")
	said := runBash(t, "..", `! make dist TARGETS=windows-amd64 DIST="$1" 2>&1`, t.TempDir())
	assert.Contains(t, said, "TARGETS names windows-amd64; choose from linux-amd64")
}
