package submit

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/jobfile"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func convertCommand(term *cmdutil.Terminal) *cobra.Command {
	return &cobra.Command{
		Use:   "convert FILE",
		Short: "Print an AWS Batch, ECS or YAML file as a job file",
		Long: `Print an AWS Batch job definition, an ECS task definition or a YAML file as a job
file in JSON; - is standard input. What does not carry over is on standard error.

submit takes these files as they are. Convert one to see what it becomes, or to
go on editing it as a job file. Flags such as --set and --array apply to either.`,
		Example: `  tfmesos convert job-definition.json > job.json
  aws batch describe-job-definitions --job-definition-name train | tfmesos convert -`,
		Args: cmdutil.Needs("one file", 1),
		RunE: func(_ *cobra.Command, paths []string) error {
			config, err := term.ConfigFile()
			if err != nil {
				return err
			}
			name, data, err := jobfile.ReadInput(paths[0], term.In, spec.MaxFileSize)
			if err != nil {
				return fmt.Errorf("%s: %w; name a file, or - for standard input", name, err)
			}
			open := jobfile.SweepOpener(filepath.Dir(paths[0]), map[string][]byte{})
			converted, warnings, err := spec.Submission{Name: name, Data: data, Settings: config.Jobs, Open: open}.Convert()
			if term.Warn(warnings); err != nil {
				return err
			}
			return cmdutil.WriteJSONText(term.Out, string(converted))
		},
	}
}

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
