package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/simulated"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

func simulateCommand(term *terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate-gpus DIR",
		Short: "Make simulated GPUs for a Mesos agent on this host, and print its flags",
		Long: "Make simulated GPUs in DIR for a Mesos agent on this host, and print its flags.\n" +
			"TensorFlow lists them, and the CPU does their work.",
		Example: "  tfmesos simulate-gpus /var/lib/simulated-gpus --count 4",
		Args:    needs("one folder", 1),
	}
	count := cmd.Flags().Int("count", 4, "`N` GPUs")
	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		host, note, err := simulated.Prepare(cmd.Context(), dirs[0], *count)
		if err != nil {
			return err
		}
		if note != "" {
			term.warn([]string{note})
		}
		resources, attributes := host.AgentFlags()
		flags := map[string]any{"resources": resources, "attributes": attributes, "gpus": gpu.IDs(host.Devices), "simulated": true}
		return term.print(flags, func(w io.Writer) {
			// The folder's path has no quote in it, or Prepare would have refused it.
			fmt.Fprintf(w, "--resources='%s' --attributes='%s'\n", resources, attributes)
		})
	}
	return cmd
}
