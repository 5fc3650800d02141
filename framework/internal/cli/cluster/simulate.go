package cluster

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/simulated"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

func simulateCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate-gpus DIR",
		Short: "Make simulated GPUs for a Mesos agent on this host, and print its flags",
		Long: "Make simulated GPUs in DIR for a Mesos agent on this host, and print its flags.\n" +
			"TensorFlow lists them, and the CPU does their work. GPUs that DIR already has\n" +
			"stay as they are, unless a flag says otherwise.",
		Example: `  tfmesos simulate-gpus /var/lib/tfmesos/simulated-gpus --count 4
  tfmesos simulate-gpus /var/lib/tfmesos/simulated-gpus --fault 2=lost
  tfmesos simulate-gpus /var/lib/tfmesos/simulated-gpus --repair 2
  tfmesos simulate-gpus /var/lib/tfmesos/simulated-gpus --reload-driver 570.86`,
		Args: cmdutil.Needs("one folder", 1),
	}
	var change simulated.Change
	var faults faultFlags
	flags := cmd.Flags()
	flags.IntVar(&change.Count, "count", 0, fmt.Sprintf("`N` GPUs (default those that DIR has, or else %d)", simulated.DefaultCount))
	flags.UintSliceVar(&faults.broken, "break", nil, "hide the GPU at `INDEX` from TensorFlow, while nvidia-smi shows nothing wrong")
	flags.StringSliceVar(&faults.faults, "fault", nil, "give a GPU a `FAULT`, as INDEX=lost, reset, ecc, occupied, display or no-kernels; or the host one: driver-mismatch, refused or stale-cdi")
	flags.StringSliceVar(&faults.mig, "mig", nil, "divide a GPU into `SLICES`, such as 0=3g.40gb+1g.10gb, or with 0= into none")
	flags.StringSliceVar(&faults.repair, "repair", nil, "make the GPU at `INDEX` whole and well again, or with host, the host")
	flags.StringVar(&change.ReloadDriver, "reload-driver", "", "load the driver `VERSION`, which gives every GPU another device node")

	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		if err := simulated.CheckCount(change.Count); err != nil && flags.Changed("count") {
			return err
		}
		if change.ReloadDriver == "" && flags.Changed("reload-driver") {
			return errors.New("--reload-driver is empty; give a version such as 570.86")
		}
		if err := faults.addTo(&change); err != nil {
			return err
		}
		folder, err := simulated.Apply(cmd.Context(), dirs[0], change)
		if err != nil {
			return err
		}
		if folder.Note != "" {
			term.Warn([]string{folder.Note})
		}
		for _, id := range slices.Sorted(maps.Keys(folder.Faults)) {
			term.Say("simulated GPU %s: %s", id, folder.Faults[id])
		}
		if folder.Fault != "" {
			term.Say("simulated host: %s", folder.Fault)
		}
		resources, attributes := folder.Host.AgentFlags()
		made := map[string]any{
			"resources": resources, "attributes": attributes, "gpus": gpu.IDs(folder.Host.Devices), "simulated": true,
			"driver": folder.Host.Driver, "faults": folder.Faults, "hostFault": folder.Fault,
		}
		return term.Print(made, func(w io.Writer) {
			// The folder's path has no quote in it, or Apply would have refused it.
			fmt.Fprintf(w, "--resources='%s' --attributes='%s'\n", resources, attributes)
		})
	}
	return cmd
}

// faultFlags are those of simulate-gpus that may be repeated.
type faultFlags struct {
	broken              []uint
	faults, mig, repair []string
}

func (f faultFlags) addTo(change *simulated.Change) error {
	change.Faults, change.MIG = map[int]simulated.Fault{}, map[int][]string{}
	for _, index := range f.broken {
		change.Faults[int(min(index, simulated.MaxCount))] = simulated.Broken
	}
	for _, text := range f.faults {
		index, fault, err := simulated.ParseFault(text)
		if err != nil {
			return fmt.Errorf("--fault %w", err)
		}
		change.Faults[index] = fault
	}
	for _, text := range f.mig {
		index, profiles, err := simulated.ParseMIG(text)
		if err != nil {
			return fmt.Errorf("--mig %w", err)
		}
		change.MIG[index] = profiles
	}
	for _, text := range f.repair {
		switch index, err := strconv.Atoi(text); {
		case text == "host":
			change.Repair = append(change.Repair, simulated.WholeHost)
		case err == nil && index >= 0:
			change.Repair = append(change.Repair, index)
		default:
			return fmt.Errorf("--repair is %q; give a GPU's index, or host", text)
		}
	}
	return nil
}
