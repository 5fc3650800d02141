package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

// addSweepFlags adds flags that readJobFiles and readMadeFile then apply.
func addSweepFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("sweep", "", "run an experiment for each parameter set in this `FILE`: CSV, JSON Lines, or a grid or list in JSON or YAML")
	flags.Int("array", 0, "run `N` experiments, with "+sweep.ArrayIndex+" from 0")
	flags.StringArray("set", nil, "set `NAME=VALUE` in every run; repeat a name with other values to sweep over them")
	flags.Int("max-parallel", 0, "run at most `N` experiments of a job at once")
}

// sweepFlags returns what those flags ask for, which is nothing for a command that lacks them.
func sweepFlags(cmd *cobra.Command, stdin io.Reader) (sweep.Flags, error) {
	var given sweep.Flags
	flags := cmd.Flags()
	for name, n := range map[string]*int{"array": &given.Array, "max-parallel": &given.MaxParallel} {
		if *n, _ = flags.GetInt(name); flags.Changed(name) && (*n < 1 || *n > sweep.MaxExperiments) {
			return given, fmt.Errorf("--%s is %d; give 1 to %d", name, *n, sweep.MaxExperiments)
		}
	}
	if flags.Changed("set") {
		// GetStringArray goes through CSV, which changes some values.
		if values, ok := flags.Lookup("set").Value.(pflag.SliceValue); ok {
			given.Set = values.GetSlice()
		}
	}
	if flags.Changed("sweep") {
		path := flags.Lookup("sweep").Value.String()
		name, data, err := readInput(path, stdin, sweep.MaxFileSize)
		if err != nil {
			return given, fmt.Errorf("--sweep %q: %w; name a CSV, JSON Lines or JSON file, or give values with --set", path, err)
		}
		given.File = &sweep.File{Name: name, Data: data}
	}
	return given, nil
}
