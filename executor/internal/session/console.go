package session

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// A Console is the terminal of an interactive task's own command. It outlasts its users, of whom it has one at a time.
type Console struct {
	terminal func() (*run.Terminal, error)
	// first has the name of the first user's terminal.
	first    chan string
	patience time.Duration

	mu        sync.Mutex
	user      ssh.Channel
	abandoned func() // nil before Await
	absent    *time.Timer
	closed    bool
}

// NewConsole returns a console that may be without a user for so long.
func NewConsole(patience time.Duration) *Console {
	return &Console{terminal: sync.OnceValues(run.OpenTerminal), first: make(chan string, 1), patience: patience}
}

// Await gives a program the terminal, once a user has attached or ctx has ended. From now on, abandoned is called if the patience runs out.
func (c *Console) Await(ctx context.Context, spec *run.Spec, abandoned func()) (err error) {
	if spec.Terminal, err = c.terminal(); err != nil {
		return err
	}
	spec.Stdout = io.MultiWriter(spec.Stdout, screen{c})
	c.mu.Lock()
	c.abandoned = abandoned
	c.setUser(c.user)
	c.mu.Unlock()
	select {
	case spec.Env["TERM"] = <-c.first:
	case <-ctx.Done():
	}
	return nil
}

// setUser starts the patience anew if there is none. The caller holds mu.
func (c *Console) setUser(user ssh.Channel) {
	if c.absent != nil {
		c.absent.Stop()
	}
	if c.user = user; user == nil && c.abandoned != nil {
		c.absent = time.AfterFunc(c.patience, c.abandoned)
	}
}

// screen writes to the present user, if there is one.
type screen struct{ *Console }

func (s screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	user := s.user
	s.mu.Unlock()
	if user != nil {
		_, _ = user.Write(p) // the log has it too
	}
	return len(p), nil
}

// attach returns once the channel is closed. A new user displaces the last, whose connection may be dead without having closed.
func (c *Console) attach(asked ssh.NewChannel, user *pb.Terminal) error {
	if c == nil {
		return errors.New("the task has no terminal; use tfmesos exec -it")
	}
	terminal, err := c.terminal()
	if err != nil {
		return err
	}
	channel, requests, err := asked.Accept()
	if err != nil {
		return err
	}
	c.mu.Lock()
	if c.closed {
		go dismiss(channel, &pb.Exit{})
	} else if c.user != nil {
		go dismiss(c.user, &pb.Exit{Reason: "another terminal has attached to the task"})
	}
	c.setUser(channel)
	c.mu.Unlock()

	terminal.Resize(user.GetRows(), user.GetColumns())
	select {
	case c.first <- user.GetName():
	default:
	}
	go io.Copy(terminal, channel) //nolint:errcheck // it ends with either
	for request := range requests {
		resize(terminal, request)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.user == channel {
		c.setUser(nil)
	}
	return nil
}

// close tells the user that the command has ended. The task's last status says how.
func (c *Console) close() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed = true; c.user != nil {
		go dismiss(c.user, &pb.Exit{})
	}
}
