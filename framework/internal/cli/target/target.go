// Package target chooses where a command's work runs, and starts a framework if no server is named.
package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/config"
)

const defaultOutputRoot = "tfmesos-output"

// Target is where a command's work runs: on a server, or else on a framework of its own.
type Target struct {
	// Server is nil if none is named, and Own then describes the framework to start.
	Server *client.Client
	Own    app.Config
	Config *config.File
}

// Connect returns a client for the target. Done ends the framework, if one was started.
func (t Target) Connect(ctx context.Context, term *cmdutil.Terminal) (c *client.Client, done func(), err error) {
	if t.Server != nil {
		return t.Server, func() {}, nil
	}
	framework, err := StartOwnFramework(ctx, term, t.Own)
	if err != nil {
		return nil, nil, err
	}
	return framework.Client, framework.CloseOrWarn, nil
}

// OwnFramework is a framework that ends with the command.
type OwnFramework struct {
	*app.App
	Client  *client.Client
	term    *cmdutil.Terminal
	scratch string
	// stopServing is nil until there is a Client.
	stopServing func() error
}

// StartOwnFramework returns once the framework knows its agents.
func StartOwnFramework(ctx context.Context, term *cmdutil.Terminal, config app.Config) (*OwnFramework, error) {
	log := logrus.New()
	log.Out, log.Level, log.Formatter = term.Err, logrus.WarnLevel, plainFormatter{}
	config.Transient, config.Log, config.OutputRoot = true, log, cmp.Or(config.OutputRoot, defaultOutputRoot)
	f := &OwnFramework{term: term}

	// Tasks on the embedded cluster inherit this process's environment.
	err := os.Unsetenv(cmdutil.TokenEnv)
	if err == nil && len(config.Masters) == 0 {
		f.scratch, err = scratchDir()
		config.DataDir = f.scratch
	}
	if err == nil {
		f.App, err = app.Start(ctx, config)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(f.scratch))
	}
	term.Say("no server: running as its own framework on %s", f.Cluster)
	term.Warn(f.Notes)

	if err = f.Ready(ctx); err == nil {
		f.Client, err = client.New("localhost")
	}
	if err != nil {
		f.CloseOrWarn()
		return nil, err
	}
	f.Client.HTTP, f.stopServing = serveInProcess(f.Handler)
	return f, nil
}

// CloseOrWarn ends the framework, and removes its scratch folder.
func (f *OwnFramework) CloseOrWarn() {
	if err := f.Close(); err != nil {
		f.term.Say("warning: %v", err)
	}
	if f.stopServing != nil {
		_ = f.stopServing() // pipes close without fail
	}
	_ = os.RemoveAll(f.scratch) // a container may have left root's files
}

// scratchDir makes a folder that a task's user can pass through, on its way to its sandbox.
func scratchDir() (string, error) {
	dir, err := os.MkdirTemp("", "tfmesos-")
	if err != nil {
		return "", fmt.Errorf("cannot make a scratch folder: %w; set TMPDIR to another", err)
	}
	return dir, os.Chmod(dir, 0o711)
}

// plainFormatter makes the framework's warnings look like the command's other messages.
type plainFormatter struct{}

func (plainFormatter) Format(entry *logrus.Entry) ([]byte, error) {
	return fmt.Appendf(nil, "tfmesos: %s: %s\n", entry.Level, cmdutil.Printable(entry.Message)), nil
}
