package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/framework/client"
)

// answer types a line, and waits for a text that the line's echo does not contain.
func (p *onTerminal) answer(line, text string) {
	p.t.Helper()
	_, err := io.WriteString(p.keyboard, line)
	require.NoError(p.t, err)
	p.awaitShown(text)
}

// exitCode also checks that the command has left the terminal as it found it.
func (p *onTerminal) exitCode() int {
	p.awaitClosed()
	_ = p.cmd.Wait() // the code says more
	modes, err := unix.IoctlGetTermios(int(p.keyboard.Fd()), unix.TCGETS)
	require.NoError(p.t, err)
	assert.EqualValues(p.t, unix.ECHO|unix.ICANON, modes.Lflag&(unix.ECHO|unix.ICANON))
	return p.cmd.ProcessState.ExitCode()
}

// login makes a token, and returns the variables of that user's commands.
func (s *server) login(name string, flags ...string) []string {
	token := s.cluster.run(append([]string{"token", "create", name}, flags...)...).expect(0).stdout.String()
	s.api.Token = strings.TrimSpace(token)
	return []string{"TFMESOS_SERVER=" + s.api.URL(), "TFMESOS_TOKEN=" + s.api.Token}
}

func TestExecSeesOnlyTheTasksGPUsAndIsForItsOwner(t *testing.T) {
	t.Parallel()
	on(t, everywhere, agentGPUs{count: 3}, func(t *testing.T, c *cluster) {
		s := c.serve()
		others := [][]string{s.login("bob"), s.login("ada", "--role", "read-only")}
		ada := s.login("ada", "--role", "admin")
		if c.kind != onProcesses { // where a user needs no account on the agent
			ada = s.login("ada")
		}
		run := func(args ...string) *process { return tfmesos(t, c.dir, ada, args...) }
		job := c.app("/a", "id -u; pwd; exec sleep 600", 1).with("tfmesos.check", "off").with("env.WHO", "mine")
		run(append([]string{"submit"}, c.files(job.with("id", "/other").with("gpus", 2), job)...)...).expect(0)
		other, own := s.awaitRunning("/other").Tasks[0], s.awaitRunning("/a").Tasks[0]

		shell := c.runOnTerminal(ada, "exec", "/a", "-it")
		shell.answer(`echo "[$WHO $CUDA_VISIBLE_DEVICES $TERM]"; stty size`+"\r", "30 100")
		assert.Contains(t, shell.screen.String(), "[mine "+own.GPUs[0]+" xterm]")
		if c.kind != onProcesses {
			shell.answer(`echo "nodes $(ls "$TFMESOS_SIMULATED_DEV" | grep -c 'nvidia[0-9]')"`+"\r", "nodes 1")
			shell.answer("nvidia-smi -L\r", "(UUID: "+own.GPUs[0])
		}
		for _, id := range other.GPUs {
			assert.NotContains(t, shell.screen.String(), id)
		}
		require.NoError(t, pty.Setsize(shell.keyboard, &pty.Winsize{Cols: 61, Rows: 17}))
		shell.answer(`until [ "$(stty size)" = "17 61" ]; do sleep 0.05; done; echo re''sized`+"\r", "resized")
		shell.answer(`sh -c 'trap "echo inter""rupted; exit" INT; echo wai""ting; while :; do sleep 0.05; done'`+"\r", "waiting")
		shell.answer("\x03", "interrupted")
		shell.answer("exit 7\r", "")
		assert.Equal(t, 7, shell.exitCode())

		logged := run("logs", "/a", "-f").awaitOutput(`^\d+\n/.*\n`)[0]
		assert.Equal(t, logged, run("exec", "/a", "--", "sh", "-c", "id -u; pwd").expect(0).stdout.String())
		assert.Contains(t, run("exec", "/a", "--", "nothing").expect(127).stderr.String(), `the task has no program "nothing"`)

		data := make([]byte, 8<<20)
		_, _ = rand.Read(data)
		cmd := exec.Command(filepath.Join(binDir, "tfmesos"), "exec", "/a", "-i", "--", "sh", "-c", "cat; echo end >&2; exit 3")
		cmd.Env, cmd.Stdin = append(os.Environ(), ada...), bytes.NewReader(data)
		piped := start(t, cmd).expect(3)
		assert.True(t, piped.stdout.String() == string(data), "the bytes come back as they were")
		assert.Equal(t, "end\n", piped.stderr.String())

		for i, refusal := range []string{"belongs to ada", "read-only"} {
			for _, args := range [][]string{{"exec", "/a", "--", "true"}, {"attach", "/a"}, {"forward", "/a", "80"}, {"notebook", "/a"}} {
				assert.Contains(t, tfmesos(t, c.dir, others[i], args...).expect(2).stderr.String(), refusal, args)
			}
		}

		// A command ends with its client, with its user's token, and with the task.
		stubborn := func() (p *process, gone func()) {
			mark := rand.Text()
			p = run("exec", "/a", "--", "sh", "-c", `trap '' TERM; echo up; while :; do sleep 0.05; done`, mark)
			p.awaitOutput("up")
			return p, func() { await(t, "the command's end", func() bool { return len(processesWith(mark)) == 0 }) }
		}
		p, gone := stubborn()
		p.stop(syscall.SIGKILL)
		gone()
		p, gone = stubborn()
		c.run("token", "revoke", "ada").expect(0)
		assert.Contains(t, p.expect(3).stderr.String(), "the token was revoked")
		gone()
		ada = s.login("root", "--role", "admin")
		p, gone = stubborn()
		run("kill", "/a", "/other").expect(0)
		assert.Contains(t, p.expect(137).stderr.String(), "the task has ended")
		gone()
	})
}

func TestRunOnATerminal(t *testing.T) {
	t.Parallel()
	on(t, everywhere, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		run := []string{"run", "-it", "--gpus", "1", "--mem", "512", "--id", "/shell"}
		if c.kind != onProcesses {
			run = append(run, "--image", plainImage)
		}
		alone := c.runOnTerminal(nil, append(append(run, c.flags...), "--", "sh", "-c", `stty size; read code; exit "$code"`)...)
		alone.answer("", "30 100")
		alone.answer("5\r", "")
		assert.Equal(t, 5, alone.exitCode(), alone.screen.String())
		logs, _ := filepath.Glob(filepath.Join(c.dir, "tfmesos-output", "shell.*", "tfmesos", "worker-0.1.stdout"))
		require.Len(t, logs, 1)
		assert.Contains(t, read(t, logs[0]), "30 100")

		s := c.serve()
		first := s.runOnTerminal("", run...)
		first.awaitShown("attached to /shell")
		first.answer(`kept=yes; echo "[$CUDA_VISIBLE_DEVICES]"`+"\r", "["+s.awaitRunning("/shell").Tasks[0].GPUs[0]+"]")
		second := s.runOnTerminal("", "attach", "/shell")
		assert.Equal(t, 130, first.exitCode())
		assert.Contains(t, first.screen.String(), "another terminal has attached")
		second.answer(`echo "[$kept]"`+"\r", "[yes]")
		second.answer("exit 0\r", "")
		assert.Equal(t, 0, second.exitCode(), second.screen.String())
		assert.Contains(t, s.stdout("/shell"), "[yes]")

		left := s.runOnTerminal("", run...)
		left.answer("echo rea''dy\r", "ready")
		require.NoError(t, left.cmd.Process.Signal(syscall.SIGHUP))
		assert.Equal(t, 130, left.exitCode())
		assert.NotEqual(t, "SIGKILL", s.result("/shell", client.Killed).Tasks[0].Signal, "an idle shell needs no grace period")
		assert.Empty(t, s.holders())
	})
}

// The embedded cluster's tasks end with their server, and run again. Mesos's go on.
func TestStreamsThroughARestartOfTheServer(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses, onMesos}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(c.webApp("/web", "$PORT_HTTP").with("portDefinitions", []app{{"name": "http"}}))
		task := s.awaitHealthy("/web", 1)
		proxied := s.behind(func(w http.ResponseWriter, r *http.Request, pass http.Handler) { pass.ServeHTTP(w, r) })
		address := "127.0.0.1:" + freePort(t)
		forward := proxied("forward", "/web", strings.TrimPrefix(address, "127.0.0.1:")+":http")
		forward.awaitOutput("http://" + address + "/\n")
		b := openPage(t, "http://"+address+"/", "")
		b.sees("body", task.ID)
		var requests sync.WaitGroup
		for range 100 {
			requests.Go(func() { assert.Equal(t, task.ID, fetchPage(address, "/")) })
		}
		requests.Wait()
		assert.NotZero(t, c.account(54321).run(nil, "ls", "--server", address).wait())
		forward.awaitOutput("refused a connection from uid 54321")

		command := s.run("exec", "/web", "--", "sh", "-c", "echo up; exec sleep 600")
		command.awaitOutput("up")
		shell := s.runOnTerminal("", "run", "-it", "--mem", "512")
		shell.answer("kept=yes; echo rea''dy\r", "ready")

		s.stop(syscall.SIGKILL)
		assert.Contains(t, command.expect(3).stderr.String(), "the server at "+s.api.URL()+" has stopped")
		forward.awaitOutput("trying again")
		shell.awaitShown("trying again")
		s.restart()
		forward.awaitOutput("forwarding again")
		shell.awaitShown("press Enter")
		now := s.awaitRunning("/web").Tasks[0]
		await(t, "the page", func() bool { return fetchPage(address, "/") == now.ID })
		if c.kind == onMesos {
			assert.Equal(t, task.ID, now.ID)
			shell.answer(`echo "[$kept]"`+"\r", "[yes]")
		}
		shell.answer("exit 4\r", "")
		assert.Equal(t, 4, shell.exitCode(), shell.screen.String())
		s.run("kill", "/web").expect(0)
		assert.Contains(t, forward.expect(1).stderr.String(), "/web killed")
	})
}

func TestANotebookRunsACellInABrowser(t *testing.T) {
	t.Parallel()
	on(t, inContainers, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		prefix, open, code := needNotebook(t), scratch(t), scratch(t)
		for _, name := range []string{"server", "lab", "notebook"} {
			settings := "c.ServerApp.token = c.IdentityProvider.token = c.LabApp.token = c.NotebookApp.token = ''\nc.ServerApp.ip = '0.0.0.0'\n"
			require.NoError(t, os.WriteFile(open+"/jupyter_"+name+"_config.py", []byte(settings), 0o644))
		}
		cell := `import os; print("on", os.environ["CUDA_VISIBLE_DEVICES"])`
		require.NoError(t, os.WriteFile(code+"/a.ipynb", fmt.Appendf(nil, `{"nbformat": 4, "nbformat_minor": 4,
			"metadata": {"kernelspec": {"name": "python3", "display_name": "Python"}},
			"cells": [{"cell_type": "code", "metadata": {}, "execution_count": null, "outputs": [], "source": %q}]}`, cell), 0o644))
		s := c.serve()
		first := s.run("notebook", "--id", "/nb", "--image", plainImage, "--mem", "2048", "--upload", code, "-v", prefix+":ro", "-v", open+":ro",
			"-e", "PATH="+prefix+"/bin:/usr/bin:/bin", "-e", "JUPYTER_CONFIG_PATH="+open, "-e", "JUPYTER_TOKEN=")
		token := first.awaitOutput(`/lab\?token=(\w+)\n`)[1]
		first.stop(syscall.SIGINT)
		assert.Contains(t, first.expect(0).stderr.String(), "/nb goes on")

		base := s.run("notebook", "/nb").awaitOutput(`(http://\S+/)lab\?token=` + token + "\n")[1]
		for _, query := range []string{"api/contents", "api/kernels?token=", "api/kernels?token=wrong"} {
			status, _ := fetch(base + query)
			assert.Equal(t, http.StatusForbidden, status, query)
		}
		b := openPage(t, base, "lab/tree/a.ipynb?token="+token)
		b.foreign = true
		b.click(".jp-Cell .cm-content")
		b.sees("#jp-main-statusbar", "Idle")
		b.click(`.jp-Toolbar [data-command="notebook:run-cell-and-select-next"]`)
		printed := "on " + s.awaitRunning("/nb").Tasks[0].GPUs[0]
		b.sees(".jp-OutputArea-output", printed)
		b.click(`.jp-Toolbar [data-command="docmanager:save"]`)
		b.await("the notebook to be saved", func() bool {
			_, saved := fetch(base + "api/contents/a.ipynb?token=" + token)
			return strings.Contains(saved, printed)
		})

		status, _ := fetch(base + "api/contents/missing?token=" + token) // which Jupyter would log whole
		assert.Equal(t, http.StatusNotFound, status)
		logs := s.run("logs", "/nb").expect(0)
		assert.NotContains(t, logs.stdout.String()+logs.stderr.String(), token)
		assert.Empty(t, processesWith(token))
		s.run("kill", "/nb").expect(0)
		assert.Contains(t, read(t, s.result("/nb", client.Killed).OutputDir, "a.ipynb"), printed)
	})
}
