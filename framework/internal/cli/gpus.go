package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
)

func gpusCommand(term *terminal) *cobra.Command {
	show := func(list client.GPUList, err error) error {
		if err != nil {
			return fromServer(err)
		}
		return term.print(list, func(w io.Writer) { printGPUs(w, list.Agents) })
	}

	cmd := &cobra.Command{Use: "gpus", Short: "List each agent's GPUs and the jobs that hold them", Example: "  tfmesos gpus", Args: cobra.NoArgs}
	server := addServerFlag(cmd)
	cmd.RunE = server.run(func(cmd *cobra.Command, c *client.Client, _ []string) error { return show(c.GPUs(cmd.Context())) })
	cmd.AddCommand(&cobra.Command{
		Use:   "release GPU",
		Short: "Free the GPUs of a task that was given up while unreachable",
		Long: "Free the GPUs of a task that was given up while unreachable, which gpus lists as\n" +
			"unconfirmed. Name any one of them, once you know that the task is gone.",
		Args: needs("one GPU's id", 1),
		RunE: server.run(func(cmd *cobra.Command, c *client.Client, ids []string) error {
			return show(c.ReleaseGPU(cmd.Context(), ids[0]))
		}),
	})
	return cmd
}

func printGPUs(w io.Writer, agents []client.Agent) {
	table := newTable(w, "HOST", "GPU", "MODEL", "STATE", "JOB")
	for _, agent := range agents {
		for _, gpu := range agent.GPUs {
			if agent.Simulated {
				gpu.ID += " (simulated)"
			}
			table.row(agent.Host, gpu.ID, cmp.Or(gpu.Model, "-"), string(gpu.State), cmp.Or(gpu.Job, "-"))
		}
		switch {
		case agent.Problem != "":
			table.row(agent.Host, fmt.Sprintf("%d declared", agent.Declared), "-", "unusable", "-")
		case len(agent.GPUs) == 0:
			table.row(agent.Host, "none", "-", "-", "-")
		}
	}
	table.flush()
	for _, agent := range agents {
		if agent.Problem != "" {
			fmt.Fprintf(w, "\n%s\n", printable(agent.Host+": "+agent.Problem))
		}
	}
}
