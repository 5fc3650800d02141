package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// addRetentionFlags returns a function that reads them. A flag beats the config file.
func addRetentionFlags(cmd *cobra.Command) func(*config.File) (job.Retention, error) {
	keepFor := cmd.Flags().String("keep-for", "90d", "how long a finished job's records are kept, such as 30d or 12h; 0 for ever")
	keepRuns := cmd.Flags().Int("keep-runs", 100_000, "keep at most `N` finished runs; 0 for any number")
	return func(file *config.File) (job.Retention, error) {
		age, ok := config.ParseAge(*keepFor)
		switch {
		case !ok:
			return job.Retention{}, fmt.Errorf("--keep-for is %q; %s", *keepFor, config.AgeFix)
		case *keepRuns < 0:
			return job.Retention{}, fmt.Errorf("--keep-runs is %d; give a number such as 10000, or 0 for no limit", *keepRuns)
		}
		keep := job.Retention{For: age, Runs: *keepRuns}
		if !cmd.Flags().Changed("keep-for") && file.KeepFor != nil {
			keep.For = *file.KeepFor
		}
		if !cmd.Flags().Changed("keep-runs") && file.KeepRuns != nil {
			keep.Runs = *file.KeepRuns
		}
		return keep, nil
	}
}
