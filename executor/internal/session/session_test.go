package session_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/session"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/tunnel"
)

// listen serves each connection to a new port.
func listen(t *testing.T, serve func(net.Conn)) *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().(*net.TCPAddr)
}

func connect(t *testing.T, s *session.Server) *tunnel.Client {
	conn, err := net.DialTCP("tcp", nil, listen(t, s.Serve))
	require.NoError(t, err)
	client, err := tunnel.NewClient(conn)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// startTask returns the server of a task that runs until end is called.
func startTask(t *testing.T) (_ *session.Server, end func()) {
	spec := run.Spec{Argv: []string{"sleep", "600"}, Env: run.Env{"PATH": os.Getenv("PATH")}, Stdout: io.Discard}
	process, err := run.Start(spec)
	require.NoError(t, err)
	stopping, stop := context.WithCancel(context.Background())
	s := &session.Server{Hosts: []string{"127.0.0.1"}}
	s.Admit(session.Command{Process: process, Spec: spec, Stopping: stopping})
	end = sync.OnceFunc(func() {
		stop()
		process.Wait(run.Ending{Term: stopping.Done(), Kill: stopping.Done()})
	})
	t.Cleanup(end)
	return s, end
}

func exists(pid int) bool { return syscall.Kill(pid, 0) == nil }

func TestWhatACommandLeavesBehindHoldsUpNothingAndEndsWithTheTask(t *testing.T) {
	for _, terminal := range []*pb.Terminal{nil, {Rows: 24, Columns: 80}} {
		s, end := startTask(t)
		var out strings.Builder
		exit, err := connect(t, s).Exec(t.Context(), tunnel.Command{
			Args: []string{"sh", "-c", `trap '' HUP; sleep 600 & echo $!; seq 100000`}, Stdout: &out, Terminal: terminal,
		})
		require.NoError(t, err)
		assert.Zero(t, exit.Code)
		words := strings.Fields(out.String())
		require.Len(t, words, 100001)
		var pid int
		_, err = fmt.Sscan(words[0], &pid)
		require.NoError(t, err)
		assert.True(t, exists(pid))
		end()
		assert.False(t, exists(pid))
	}
}

func TestAHangUpEndsAShellsJobsThoughTheyIgnoreIt(t *testing.T) {
	s, _ := startTask(t)
	client := connect(t, s)
	out, stdout := io.Pipe()
	go client.Exec(t.Context(), tunnel.Command{ //nolint:errcheck // it loses its tunnel
		Args: []string{"sh", "-mc", `(trap '' HUP; exec sh -c 'echo $$; exec sleep 600') & wait`}, Stdout: stdout, Terminal: &pb.Terminal{},
	})
	var pid int
	_, err := fmt.Fscan(bufio.NewReader(out), &pid)
	require.NoError(t, err)
	require.NoError(t, client.Close())
	assert.Eventually(t, func() bool { return !exists(pid) }, time.Minute, 20*time.Millisecond)
}

func TestAnUnreadCommandBlocksNoOtherAndStillGetsSignals(t *testing.T) {
	s, _ := startTask(t)
	client, signals, exits := connect(t, s), make(chan string), make(chan *pb.Exit, 1)
	out, stdout := io.Pipe()
	go func() {
		defer stdout.Close()
		exit, _ := client.Exec(t.Context(), tunnel.Command{Args: []string{"yes"}, Stdout: stdout, Signals: signals})
		exits <- exit
	}()
	_, err := out.Read(make([]byte, 1))
	require.NoError(t, err)

	var count strings.Builder
	const size = 16 << 20
	_, err = client.Exec(t.Context(), tunnel.Command{Args: []string{"wc", "-c"}, Stdin: strings.NewReader(strings.Repeat("x", size)), Stdout: &count})
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintln(size), count.String())

	signals <- "SIGTERM"
	buffered, _ := io.Copy(io.Discard, io.LimitReader(out, 100*size))
	assert.Less(t, buffered, int64(100*size))
	assert.EqualValues(t, 143, fixture.Await(t, exits, "the exit").GetCode())
}

func TestAForwardedConnectionIsHalfClosed(t *testing.T) {
	client := connect(t, &session.Server{Hosts: []string{"127.0.0.2", "127.0.0.1"}})
	counter := listen(t, func(conn net.Conn) {
		defer conn.Close()
		n, _ := io.Copy(io.Discard, conn)
		fmt.Fprint(conn, n)
	})
	conn, err := net.DialTCP("tcp", nil, listen(t, func(conn net.Conn) { assert.NoError(t, client.Forward(conn.(*net.TCPConn), counter.Port)) }))
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write(make([]byte, 5_000_000))
	require.NoError(t, err)
	require.NoError(t, conn.CloseWrite())
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, "5000000", string(answer))
}

func TestWhatATaskCannotServeIsRefusedWithTheReason(t *testing.T) {
	client := connect(t, &session.Server{})
	for reason, args := range map[string][]string{
		"has not started yet": {"true"}, "has no terminal": nil, "longer than 200 KiB": {"echo", strings.Repeat("x", 1<<20)},
	} {
		_, err := client.Exec(t.Context(), tunnel.Command{Args: args})
		assert.ErrorContains(t, err, reason)
	}
}

func TestAConsoleIsAbandonedIfNobodyComesOrComesBack(t *testing.T) {
	ctx, abandon := context.WithCancel(t.Context())
	require.NoError(t, session.NewConsole(time.Millisecond).Await(ctx, &run.Spec{}, abandon))

	s := &session.Server{Console: session.NewConsole(time.Millisecond)}
	client, spec := connect(t, s), run.Spec{Env: run.Env{}}
	go client.Exec(t.Context(), tunnel.Command{Terminal: &pb.Terminal{Name: "vt100"}}) //nolint:errcheck // it loses its tunnel
	require.NoError(t, s.Console.Await(t.Context(), &spec, func() {}))
	assert.Equal(t, "vt100", spec.Env["TERM"])

	left := make(chan bool, 1)
	require.NoError(t, s.Console.Await(ctx, &spec, func() { left <- true })) // now that the user is known to be there
	assert.Never(t, func() bool { return len(left) > 0 }, 50*time.Millisecond, time.Millisecond)
	require.NoError(t, client.Close())
	fixture.Await(t, left, "the console to be abandoned")
}
