package probe

import (
	"context"
	"slices"

	"github.com/tfmesos/tfmesos/executor/internal/interpreter"
)

// Interpreters returns the one in tfmesos.python; or else those that the command starts;
// or else those of the programs that it starts, and the ones on its PATH.
func (c Check) Interpreters(ctx context.Context) []interpreter.Python {
	found := []interpreter.Python{{Argv: c.Launch.GetPython(), Env: c.Env}}
	if len(c.Launch.GetPython()) == 0 {
		found = c.dryRun(ctx)
		if own := slices.DeleteFunc(slices.Clone(found), func(p interpreter.Python) bool { return p.Tool }); len(own) > 0 {
			return own
		}
		found = append(found, c.onPath()...)
	}
	for i, python := range found {
		if c.Entrypoint != "" && python.Dir == "" { // one that was found in the command has been through it
			found[i].Argv = slices.Concat([]string{c.Entrypoint}, python.Argv)
		}
	}
	return found
}
