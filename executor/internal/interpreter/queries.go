package interpreter

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// Queries only print something that scripts build their environment from. They are all that a dry run starts.
var systemQueries = []string{"basename", "dirname", "readlink", "realpath", "uname", "which"}

// query returns the program to start for a call that is a query, or "". It is never a job's own program of the same name.
func (c call) query() string {
	name := filepath.Base(c.argv[0])
	switch {
	case strings.Contains(strings.Join(c.argv, " "), unknown):
	case slices.Contains(systemQueries, name):
		if name == c.argv[0] || slices.Contains(filepath.SplitList(run.DefaultPath), filepath.Dir(c.argv[0])) {
			return call{env: run.Env{"PATH": run.DefaultPath}}.look(name)
		}
	case slices.Contains([]string{"conda", "mamba", "micromamba"}, name) && len(c.argv) > 2:
		if c.argv[1] == "info" || strings.HasPrefix(c.argv[1], "shell") && slices.Contains([]string{"hook", "activate", "deactivate"}, c.argv[2]) {
			return c.look(c.argv[0])
		}
	}
	return ""
}

// runQuery passes on what the program prints.
func (c call) runQuery(ctx context.Context, program string) {
	cmd := exec.CommandContext(ctx, program, c.argv[1:]...)
	cmd.Env, cmd.Dir = c.env.List(), c.dir
	if output, err := cmd.Output(); err == nil {
		_, _ = c.stdout.Write(output)
	} else {
		c.printUnknown()
	}
}
