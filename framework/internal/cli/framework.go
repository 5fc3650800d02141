package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/app"
)

// connect returns a client for the server, or for a framework of its own. Done ends the framework, if one was started.
func (f *clusterFlags) connect(ctx context.Context, term *terminal) (c *client.Client, done func(), err error) {
	c, config, err := f.choose()
	if c != nil || err != nil {
		return c, func() {}, err
	}
	framework, err := startOwnFramework(ctx, term, config)
	if err != nil {
		return nil, nil, err
	}
	return framework.client, framework.closeOrWarn, nil
}

// ownFramework is a framework that ends with the command.
type ownFramework struct {
	*app.App
	client  *client.Client
	term    *terminal
	scratch string
}

// startOwnFramework returns once the framework knows its agents.
func startOwnFramework(ctx context.Context, term *terminal, config app.Config) (*ownFramework, error) {
	log := newLogger(term.Err, logrus.WarnLevel)
	log.Formatter = plainFormatter{}
	config.DefaultOutputRoot = config.OutputRoot == ""
	config.Transient, config.Log, config.OutputRoot = true, log, cmp.Or(config.OutputRoot, defaultOutputRoot)
	f := &ownFramework{term: term}

	// Tasks on the embedded cluster inherit this process's environment.
	err := os.Unsetenv(tokenEnv)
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
	term.say("no server: running as its own framework on %s", f.Cluster)
	term.warn(f.Notes)

	if err = f.Ready(ctx); err == nil {
		f.client, err = client.New("localhost")
	}
	if err != nil {
		f.closeOrWarn()
		return nil, err
	}
	f.client.HTTP = &http.Client{Transport: inProcess{f.Handler}}
	return f, nil
}

func (f *ownFramework) closeOrWarn() {
	if err := f.Close(); err != nil {
		f.term.say("warning: %v", err)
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
	return fmt.Appendf(nil, "tfmesos: %s: %s\n", entry.Level, printable(entry.Message)), nil
}

// inProcess reaches the API without a port, which other users of the machine could reach too.
type inProcess struct{ handler http.Handler }

func (p inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	p.handler.ServeHTTP(recorder, req.Clone(req.Context()))
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// awaitOperation returns the operation once it is done, and shows each state of it to onProgress, if set.
func awaitOperation(ctx context.Context, c *client.Client, op client.Operation, onProgress func(client.Operation)) (client.Operation, error) {
	for {
		if onProgress != nil {
			onProgress(op)
		}
		if op.Done {
			return op, nil
		}
		select {
		case <-ctx.Done():
			return op, errInterrupted
		case <-time.After(pollEvery):
		}
		next, err := c.Operation(ctx, op.ID)
		if err != nil && ctx.Err() == nil {
			return op, fromServer(err)
		}
		if err == nil {
			op = next
		}
	}
}
