package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// account is a login on this machine that needs no entry in /etc/passwd. All are in one group, as on a cluster that puts everyone in "users".
type account struct {
	c      *cluster
	uid    uint32
	groups []uint32
	// bin has the programs, where any account can run them.
	bin string
}

const sharedGroup = 54000

func (c *cluster) account(uid uint32) account {
	if os.Geteuid() != 0 {
		c.t.Skip("only root can act as another account")
	}
	a := account{c: c, uid: uid, bin: scratch(c.t)}
	for _, name := range []string{"tfmesos", "tfmesos-executor"} {
		require.NoError(c.t, os.Link(filepath.Join(binDir, name), filepath.Join(a.bin, name)))
	}
	return a
}

func (a account) start(env []string, program string, args ...string) *process {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = a.c.dir, append(append(os.Environ(), "HOME="+a.c.dir, fmt.Sprint("USER=u", a.uid)), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: a.uid, Gid: sharedGroup, Groups: a.groups}}
	return start(a.c.t, cmd)
}

func (a account) run(env []string, args ...string) *process {
	return a.start(env, filepath.Join(a.bin, "tfmesos"), args...)
}

// reads lists those of the files under the folders that contain the text, and that the account can read by their names.
func (a account) reads(text string, folders ...string) (readable []string) {
	var files []string
	for _, folder := range folders {
		files = append(files, filesWith(a.c.t.(*testing.T), folder, text)...)
	}
	require.NotEmpty(a.c.t, files)
	grep := a.start(nil, "grep", append([]string{"-lsF", text}, files...)...)
	grep.wait()
	return strings.Fields(grep.stdout.String())
}

func (a account) canWriteIn(dir string) bool {
	return a.start(nil, "touch", filepath.Join(dir, "new")).wait() == 0
}

// serve starts a server as the account, with a data folder of its own.
func (a account) serve(flags ...string) *server {
	c := a.c
	require.NoError(c.t, os.Chown(c.dir, int(a.uid), sharedGroup))
	if socket, err := os.Stat("/var/run/docker.sock"); err == nil {
		a.groups = []uint32{socket.Sys().(*syscall.Stat_t).Gid}
	}
	s := &server{cluster: c, process: a.run(nil, append(append([]string{"serve", "--listen", "127.0.0.1:0"}, c.flags...), flags...)...)}
	var err error
	s.api, err = client.New(s.awaitOutput(`listening on (http://[\d.:]+)`)[1])
	require.NoError(c.t, err)
	return s
}

func TestWithoutTokensOnlyTheServersAccountAndRootGetIn(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		own, other := c.account(54001), c.account(54002)
		s := own.serve()
		env, job := []string{"TFMESOS_SERVER=" + s.api.URL()}, c.files(c.app("/id", "id -u", 0).with("tfmesos.check", "off"))[0]
		for _, args := range [][]string{{"submit", job}, {"ls"}} {
			assert.Contains(t, other.run(env, args...).expect(2).stderr.String(), "answers only root and its own account (uid 54001), and you are uid 54002")
		}
		assert.Contains(t, own.run(env, "submit", "--wait", job).expect(0).stdout.String(), "54001\n")
		assert.Equal(t, "54001\n", s.stdout("/id"))

		assert.Contains(t, s.user("bob")("submit", c.files(c.app("/bobs", "true", 0))[0]).expect(2).stderr.String(), "the server is not root")
	})
}

// leaves is a command that puts a text in its log, its working folder and its output folder.
const leaves = `cat code.txt; cat code.txt > made.txt; cat code.txt > "$TFMESOS_OUTPUT_DIR/model"; id -u; echo "key=$SERVERS_KEY."`

// submitCode runs a job on an upload that contains the text, and returns the job.
func submitCode(c *cluster, user func(...string) *process, job app, text string, flags ...string) client.Job {
	code := c.t.TempDir()
	require.NoError(c.t, os.WriteFile(filepath.Join(code, "code.txt"), []byte(text+"\n"), 0o644))
	file := c.files(job.with("cmd", leaves).with("tfmesos.check", "off"))[0]
	return user(append([]string{"submit", "--wait", "--output", "json", "--upload", code, file}, flags...)...).expect(0).jobs()[0]
}

func TestNoAccountReadsOrRunsAsAnotherUser(t *testing.T) {
	on(t, everywhere, agentGPUs{}, func(t *testing.T, c *cluster) {
		adasLogin, stranger := c.account(54001), c.account(54002)
		t.Setenv("SERVERS_KEY", "hunter2")
		s, folders := c.serve(), []string{c.dir}
		if c.mesos != nil {
			folders = append(folders, c.mesos.dir)
		}
		operators := c.app("/operators", "", 0)
		if c.kind != onProcesses {
			operators = operators.with("container.docker.image", nonRootImage)
		}
		submitCode(c, s.run, operators, "the operator's text")
		assert.Empty(t, stranger.reads("the operator's text", folders...))

		ada, bob := s.user("ada", "--run-as", fmt.Sprint("54001:", sharedGroup)), s.user("bob")
		adas := submitCode(c, ada, c.app("/adas", "", 0), "ada's text", "--array", "1")
		assert.Empty(t, stranger.reads("ada's text", folders...))
		assert.Contains(t, adasLogin.reads("ada's text", folders...), filepath.Join(adas.Experiments[0].OutputDir, "model"))
		assert.False(t, stranger.canWriteIn(adas.Experiments[0].OutputDir))
		assert.True(t, adasLogin.canWriteIn(adas.Experiments[0].OutputDir))
		assert.False(t, adasLogin.canWriteIn(adas.OutputDir), "a link in place of an experiment's folder would be mounted")

		bobs := submitCode(c, bob, c.app("/bobs", "", 0), "bob's text")
		assert.Contains(t, bob("logs", "/bobs").expect(0).stdout.String(), "bob's text\n1907767256\nkey=.\n")
		assert.Empty(t, adasLogin.reads("bob's text", folders...))
		assert.False(t, adasLogin.canWriteIn(bobs.OutputDir))
		for _, name := range []string{"root", "54001"} {
			assert.Contains(t, bob("submit", c.files(c.app("/as", "true", 0).with("user", name))[0]).expect(2).stderr.String(), "the jobs of bob run as")
		}
		if c.kind == onProcesses {
			require.NoError(t, os.Chmod(c.dir, 0o700))
			assert.Contains(t, bob("submit", c.files(c.app("/closed", "true", 0))[0]).expect(2).stderr.String(), "may not pass "+c.dir+",")
		}
		if c.kind == onMesos {
			onHost := c.files(c.app("/host", "true", 0).with("container", nil))[0]
			assert.Contains(t, bob("submit", onHost).expect(2).stderr.String(), "--run-as NAME")
		}
	})
}

func TestAServerThatIsNotRootKeepsUsersApartInAnOpenOutputRoot(t *testing.T) {
	on(t, []string{onDocker}, agentGPUs{}, func(t *testing.T, c *cluster) {
		own, adasLogin, stranger := c.account(54000), c.account(54001), c.account(54002)
		root := scratch(t)
		require.NoError(t, os.Chown(root, int(own.uid), sharedGroup))
		s := own.serve("--output-root", root)
		submitCode(c, s.run, c.app("/operators", "", 0).with("container.docker.image", nonRootImage), "the operator's text")
		assert.NotEmpty(t, own.reads("the operator's text", root))
		assert.Empty(t, stranger.reads("the operator's text", root, c.dir))

		adas := submitCode(c, s.user("ada", "--run-as", fmt.Sprint("54001:", sharedGroup)), c.app("/adas", "", 0), "ada's text")
		for _, reader := range []account{own, adasLogin} {
			assert.Contains(t, reader.reads("ada's text", root), filepath.Join(adas.OutputDir, "model"))
		}
		assert.Empty(t, stranger.reads("ada's text", root, c.dir))
		assert.False(t, stranger.canWriteIn(adas.OutputDir))
	})
}

func TestARestoredServerHasItsUsersAndTheirUploads(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		ada := s.user("ada", "--role", "admin")
		require.NoError(t, os.Mkdir(filepath.Join(c.dir, "code"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, "code", "code.txt"), []byte("uploaded\n"), 0o644))
		ada("submit", "--wait", "--upload", "code", c.files(c.app("/a", "cat code.txt; false", 0).with("tfmesos.check", "off"))[0]).expect(1)
		require.NoError(t, os.Mkdir(filepath.Join(c.dir, "restored"), 0o755))
		ada("backup", "restored/tfmesos.db").expect(0)
		s.stop(syscall.SIGTERM)

		s.args = append(s.args, "--data", "restored")
		s.restart()
		assert.Contains(t, s.run("ls").expect(2).stderr.String(), "token is missing")
		ada("retry", "/a").expect(0)
		ada("wait", "/a").expect(1)
		assert.Equal(t, "uploaded\n", ada("logs", "/a").expect(0).stdout.String())
	})
}

func TestNoServerStartsWithoutItsConfigFile(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		own, file := c.account(54001), filepath.Join(c.dir, ".config", "tfmesos", "config.json")
		require.NoError(t, os.Chown(c.dir, int(own.uid), sharedGroup))
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
		refused := func(says string) {
			for _, args := range [][]string{{"serve", "--listen", "127.0.0.1:0"}, {"token", "ls"}, {"ls", "--server", "127.0.0.1:1"}} {
				assert.Contains(t, own.run([]string{"TFMESOS_CONFIG=", "XDG_CONFIG_HOME="}, args...).expect(2).stderr.String(), says)
			}
		}
		require.NoError(t, os.WriteFile(file, []byte(`{"token_file": "token"}`), 0o600))
		refused("config.json: permission denied")
		require.NoError(t, os.Chmod(file, 0o644))
		refused(`did you mean "tokenFile"?`)
		require.NoError(t, os.Chmod(filepath.Dir(file), 0o700))
		refused("config.json: permission denied")
		require.NoError(t, os.Chmod(filepath.Dir(file), 0o755))
		require.NoError(t, os.Remove(file))
		require.NoError(t, os.Symlink("gone", file))
		refused("config.json: no such file")
	})
}
