package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/app"
)

const defaultOutputRoot = "tfmesos-output"

// target is where a command's work runs: on a server, or else on a framework of its own.
type target struct {
	// server is nil if none is named, and own then describes the framework to start.
	server *client.Client
	own    app.Config
}

// addClusterFlags adds the flags that choose reads.
func addClusterFlags(cmd *cobra.Command, term *terminal) *frameworkFlags {
	addServerFlags(cmd.Flags(), "a server", "none")
	return addFrameworkFlags(cmd, term, "./"+defaultOutputRoot)
}

// choose lets a flag beat a variable, which beats the config file; among equals, a server beats a master.
// With a server, it refuses the flags that describe a framework, except those that may be ignored.
func (f *frameworkFlags) choose(mayIgnore ...string) (t target, err error) {
	file, err := f.term.configFile()
	if err != nil {
		return t, err
	}
	var namedBy string
	switch {
	case f.cmd.Flag("server").Value.String() != "":
		namedBy = "--server"
	case given(f.onMesos, f.embedded) != nil:
	case os.Getenv(serverEnv) != "":
		namedBy = serverEnv
	case os.Getenv(masterEnv) == "" && file.Server != "":
		namedBy = file.Where("server")
	}
	if namedBy == "" {
		t.own, err = f.resolve()
		return t, err
	}
	for _, name := range given(f.onMesos, f.embedded, f.common) {
		if !slices.Contains(mayIgnore, name) {
			return t, fmt.Errorf("--%s is the server's to set, and %s names one; leave one out", name, namedBy)
		}
	}
	t.server, err = f.term.serverClient(f.cmd)
	return t, err
}

// connect returns a client for the target. Done ends the framework, if one was started.
func (t target) connect(ctx context.Context, term *terminal) (c *client.Client, done func(), err error) {
	if t.server != nil {
		return t.server, func() {}, nil
	}
	framework, err := startOwnFramework(ctx, term, t.own)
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
	log := logrus.New()
	log.Out, log.Level, log.Formatter = term.Err, logrus.WarnLevel, plainFormatter{}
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

// closeOrWarn ends the framework, and removes its scratch folder.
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
