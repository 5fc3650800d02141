package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/tunnel"
)

// A shell's exit codes for a program that it cannot start.
const exitCannotRun, exitNotFound = 126, 127

// Command is the task's own, whose environment and locks the others get.
type Command struct {
	Process *run.Process
	Spec    run.Spec
	// Stopping ends when the task is told to.
	Stopping context.Context
}

// exec returns once the user has closed the channel. The output is not masked: it
// goes to no log, may be binary, and is for someone who can read the secrets anyway.
func (c *Command) exec(asked ssh.NewChannel, request *pb.Exec) (err error) {
	if c == nil {
		return errors.New("the task's command has not started yet")
	}
	spec := run.Spec{Env: maps.Clone(c.Spec.Env), Inherit: c.Spec.Inherit}
	for _, arg := range request.Args {
		spec.Argv = append(spec.Argv, string(arg))
	}
	if user := request.Terminal; user != nil {
		if spec.Terminal, err = run.OpenTerminal(); err != nil {
			return fmt.Errorf("the task cannot open a terminal (%w); leave out -t", err)
		}
		defer spec.Terminal.Close()
		spec.Terminal.Resize(user.Rows, user.Columns)
		spec.Env["TERM"] = user.Name
	}
	channel, requests, err := asked.Accept()
	if err != nil {
		return err
	}
	spec.Stdin, spec.Stdout, spec.Stderr = channel, channel, channel.Stderr()
	helper, err := c.Process.StartSession(spec)
	if err != nil {
		dismiss(channel, startFailure(spec, err))
		ssh.DiscardRequests(requests)
		return nil
	}
	if spec.Terminal != nil {
		go io.Copy(spec.Terminal, channel) //nolint:errcheck // it ends with either
	}

	connected, hangUp := context.WithCancel(context.Background())
	go func() {
		defer hangUp()
		for request := range requests {
			if signal := unix.SignalNum(string(request.Payload)); request.Type == tunnel.SignalRequest && signal != 0 {
				helper.Signal(signal)
			}
			resize(spec.Terminal, request)
		}
	}()
	exit := &pb.Exit{Code: int32(helper.Wait(connected).Code)}
	if exit.Code != 0 && (c.Stopping.Err() != nil || c.Process.Exited()) {
		exit.Reason = "the task has ended, and the command with it"
	}
	dismiss(channel, exit)
	<-connected.Done()
	return nil
}

func startFailure(spec run.Spec, err error) *pb.Exit {
	if errors.Is(err, run.ErrNotFound) {
		return &pb.Exit{Code: exitNotFound, Reason: fmt.Sprintf("the task has no program %q; its PATH is %q", spec.Argv[0], spec.Env["PATH"])}
	}
	return &pb.Exit{Code: exitCannotRun, Reason: fmt.Sprintf("%q cannot start: %v", spec.Argv[0], err)}
}

// resize obeys a request that is for that.
func resize(terminal *run.Terminal, request *ssh.Request) {
	var size pb.Terminal
	if terminal != nil && request.Type == tunnel.ResizeRequest && proto.Unmarshal(request.Payload, &size) == nil {
		terminal.Resize(size.Rows, size.Columns)
	}
}
