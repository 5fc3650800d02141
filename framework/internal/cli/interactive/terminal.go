package interactive

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/tunnel"
)

// leaveModes undoes what a full-screen program that was cut off may have left on: colours,
// a hidden cursor, the other screen, mouse reports and bracketed paste.
const leaveModes = "\x1b[m\x1b[?25h\x1b[?1047l\x1b[?1000;1002;1003;1006;2004l\r\n"

var errTerminalAsJSON = errors.New("a terminal's output is no JSON; leave out --output json")

// terminal hands the user's terminal to one command in a task after another.
type terminal struct {
	*cmdutil.Terminal
	// typed is nil if the commands get no input.
	typed func() <-chan []byte
}

func newTerminal(t *cmdutil.Terminal, withInput bool) terminal {
	if !withInput {
		return terminal{Terminal: t}
	}
	return terminal{t, sync.OnceValue(func() <-chan []byte {
		typed := make(chan []byte)
		go readInput(t.In, typed)
		return typed
	})}
}

// readInput reads for all the commands, since a read of standard input cannot be called off.
func readInput(in io.Reader, typed chan<- []byte) {
	_, isTerminal := descriptor(in)
	for {
		buffer := make([]byte, 4096)
		n, err := in.Read(buffer)
		if n > 0 {
			typed <- buffer[:n]
		}
		if err != nil {
			break
		}
	}
	// A file stays at its end, while on a terminal each Ctrl-D ends only one read.
	for ; !isTerminal; time.Sleep(time.Second) {
		typed <- []byte{4}
	}
}

// descriptor returns that of a stream, and whether it is a terminal.
func descriptor(stream any) (int, bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return -1, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// exec runs a command on the terminal, which is as it was once exec returns.
func (t terminal) exec(ctx context.Context, through *client.Tunnel, command tunnel.Command) (*pb.Exit, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	restore, accepted := func() {}, command.Accepted
	defer func() { restore() }()
	command.Accepted = func() {
		if accepted != nil {
			accepted()
		}
		if fd, isTerminal := descriptor(t.In); isTerminal && t.typed != nil {
			if before, err := term.MakeRaw(fd); err == nil { // either fails only if the terminal has gone
				restore = func() { _ = term.Restore(fd, before) }
			}
		}
	}
	if t.typed != nil {
		command.Stdin = &typing{ctx: ctx, typed: t.typed()}
	}
	command.Stdout, command.Resizes, command.Terminal = t.Screen.Out.Raw(), t.resizes(ctx), t.describe()
	exit, err := through.Exec(ctx, command)
	if _, isTerminal := descriptor(command.Stdout); isTerminal && (errors.Is(err, tunnel.ErrLost) || ctx.Err() != nil || exit.GetReason() != "") {
		_, _ = io.WriteString(command.Stdout, leaveModes)
	}
	return exit, err
}

func (t terminal) describe() *pb.Terminal {
	described := &pb.Terminal{Name: cmp.Or(strings.ToValidUTF8(os.Getenv("TERM"), ""), "xterm"), Rows: 24, Columns: 80}
	for _, stream := range []any{t.In, t.Screen.Out.Raw()} {
		fd, _ := descriptor(stream)
		if columns, rows, err := term.GetSize(fd); err == nil && columns > 0 && rows > 0 {
			described.Rows, described.Columns = uint32(rows), uint32(columns)
		}
	}
	return described
}

func (t terminal) resizes(ctx context.Context) <-chan *pb.Terminal {
	changed, sizes := make(chan os.Signal, 1), make(chan *pb.Terminal)
	signal.Notify(changed, syscall.SIGWINCH)
	go func() {
		defer signal.Stop(changed)
		for ctx.Err() == nil {
			select {
			case <-changed:
				select {
				case sizes <- t.describe():
				case <-ctx.Done():
				}
			case <-ctx.Done():
			}
		}
	}()
	return sizes
}

// typing is the input of one command. Its reads must have room for all that one of readInput's brings.
type typing struct {
	ctx   context.Context
	typed <-chan []byte
}

func (t *typing) Read(p []byte) (int, error) {
	select {
	case data := <-t.typed:
		return copy(p, data), nil
	case <-t.ctx.Done():
		return 0, io.EOF
	}
}
