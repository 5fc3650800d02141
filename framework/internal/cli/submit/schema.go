package submit

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func schemaCommand(term *cmdutil.Terminal) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a job file, for editors",
		Long: `Print the JSON Schema of a job file, with which an editor completes and checks fields.

Name it in a JSON file with "$schema": "./job.schema.json", and in a YAML file
with a first line of: # yaml-language-server: $schema=./job.schema.json`,
		Example: "  tfmesos schema > job.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(term.Out, spec.Schema)
			return err
		},
	}
}
