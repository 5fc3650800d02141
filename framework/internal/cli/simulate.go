package cli

import (
	"errors"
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
			"TensorFlow lists them, and the CPU does their work. GPUs that DIR already has\n" +
			"stay as they are, unless a flag says otherwise.",
		Example: `  tfmesos simulate-gpus /var/lib/tfmesos/simulated-gpus --count 4
  tfmesos simulate-gpus /var/lib/tfmesos/simulated-gpus --break 2
  tfmesos simulate-gpus /var/lib/tfmesos/simulated-gpus --reload-driver 570.86`,
		Args: needs("one folder", 1),
	}
	var change simulated.Change
	flags := cmd.Flags()
	flags.IntVar(&change.Count, "count", 0, fmt.Sprintf("`N` GPUs (default those that DIR has, or else %d)", simulated.DefaultCount))
	flags.IntSliceVar(&change.Break, "break", nil, "make the GPU at `INDEX` fail, as if it had fallen off the bus; may be repeated")
	flags.IntSliceVar(&change.Repair, "repair", nil, "make the GPU at `INDEX` work again; may be repeated")
	flags.StringVar(&change.ReloadDriver, "reload-driver", "", "load the driver `VERSION`, which gives every GPU another device node")

	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		if err := simulated.CheckCount(change.Count); err != nil && flags.Changed("count") {
			return err
		}
		if change.ReloadDriver == "" && flags.Changed("reload-driver") {
			return errors.New("--reload-driver is empty; give a version such as 570.86")
		}
		folder, err := simulated.Apply(cmd.Context(), dirs[0], change)
		if err != nil {
			return err
		}
		if folder.Note != "" {
			term.warn([]string{folder.Note})
		}
		for _, id := range folder.Broken {
			term.say("simulated GPU %s is broken", id)
		}
		resources, attributes := folder.Host.AgentFlags()
		made := map[string]any{
			"resources": resources, "attributes": attributes, "gpus": gpu.IDs(folder.Host.Devices), "simulated": true,
			"driver": folder.Host.Driver, "broken": append([]string{}, folder.Broken...),
		}
		return term.print(made, func(w io.Writer) {
			// The folder's path has no quote in it, or Apply would have refused it.
			fmt.Fprintf(w, "--resources='%s' --attributes='%s'\n", resources, attributes)
		})
	}
	return cmd
}
