package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// onTerminal is a command whose three streams are a terminal.
type onTerminal struct {
	t        testing.TB
	cmd      *exec.Cmd
	keyboard *os.File
	screen   output
	closed   atomic.Bool
}

func (s *server) runOnTerminal(noColour string, args ...string) *onTerminal {
	return s.cluster.runOnTerminal([]string{"TFMESOS_SERVER=" + s.api.URL(), "NO_COLOR=" + noColour}, args...)
}

func (c *cluster) runOnTerminal(env []string, args ...string) *onTerminal {
	p := &onTerminal{t: c.t, cmd: exec.Command(filepath.Join(binDir, "tfmesos"), args...)}
	p.cmd.Dir, p.cmd.Env = c.dir, append(append(os.Environ(), "TERM=xterm", "PATH="+binDir+":"+os.Getenv("PATH")), env...)
	terminal, err := pty.StartWithSize(p.cmd, &pty.Winsize{Cols: 100, Rows: 30})
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _, _ = p.cmd.Process.Kill(), terminal.Close() }) // it should have ended
	p.keyboard = terminal
	go func() {
		defer p.closed.Store(true)
		_, _ = io.Copy(&p.screen, terminal) // its end is an error
	}()
	return p
}

func (p *onTerminal) awaitShown(text string) {
	await(p.t, text, func() bool { return strings.Contains(p.screen.String(), text) }, p.screen.String)
}

func (p *onTerminal) awaitClosed() {
	await(p.t, "the command to leave its terminal", p.closed.Load, p.screen.String)
}

// succeed returns all that the command showed.
func (p *onTerminal) succeed() string {
	p.awaitClosed()
	require.NoError(p.t, p.cmd.Wait(), p.screen.String())
	return p.screen.String()
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	c := newCluster(t, onProcesses, agentGPUs{count: 1})
	s := c.serve()
	const log = "\x1b[31mred\x1b[0m\x1b]0;title\a\x1b[2J\n"
	a := c.app("/a", `printf %s "$LOG"; `+untilReleased, 1).with("env.LOG", log).with("tfmesos.check", "off")
	submit := s.runOnTerminal("", "submit", "--wait", c.files(a)[0])
	submit.awaitShown("[0:")
	submit.awaitShown("] /a running\x1b[K")

	top := s.runOnTerminal("", "top")
	top.awaitShown("1 held")
	_, err := top.keyboard.Write([]byte{3}) // Ctrl-C
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(top.succeed(), "\x1b[?1049l"), "the screen is given back")

	release(t, s.awaitRunning("/a").OutputDir)
	shown := submit.succeed()
	assert.Contains(t, shown, "\x1b[31mred\x1b[0m"+`\x1b]0;title\a`+"\r\n")
	assert.Regexp(t, "(?s)\r\x1b\\[K[^\r]*(\r\n[^\r]*)*\x1b\\[32mfinished\x1b\\[m[^\x1b]*$", shown, "the live line is gone before the results")
	assert.NotContains(t, s.runOnTerminal("1", "status", "/a").succeed(), "\x1b")

	piped := s.run("submit", "--wait", c.files(a.with("cmd", `printf %s "$LOG"`))[0]).expect(0)
	assert.True(t, strings.HasPrefix(piped.stdout.String(), log))
	assert.NotContains(t, strings.TrimPrefix(piped.stdout.String(), log)+piped.stderr.String(), "\x1b")
	assert.Contains(t, piped.stderr.String(), "tfmesos: /a worker:0 started on localhost")
}
