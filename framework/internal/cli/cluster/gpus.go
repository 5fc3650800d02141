// Package cluster has the commands that set up, check and manage agents and their GPUs.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// Commands returns the commands of this group.
func Commands(term *cmdutil.Terminal) []*cobra.Command {
	return []*cobra.Command{
		gpusCommand(term), topCommand(term), usageCommand(term), quotaCommand(term), auditCommand(term),
		drainCommand(term), undrainCommand(term), pullCommand(term),
		doctorCommand(term), agentConfigCommand(term), simulateCommand(term),
	}
}

func gpusCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "gpus",
		Short:   "List each agent's GPUs with their owner and health",
		Example: "  tfmesos gpus\n  tfmesos gpus disable GPU-3a13bd5c --reason 'ECC errors'",
		Args:    cobra.NoArgs,
	}
	answer := func(list client.GPUList, err error) error {
		return term.PrintAnswer(list, err, func(w io.Writer) { printGPUs(w, list) })
	}
	term.OnServer(cmd, func(ctx context.Context, c *client.Client, _ []string) error { return answer(c.GPUs(ctx)) })

	add := func(name, short string, change func(*client.Client, context.Context, string) (client.GPUList, error)) *cobra.Command {
		sub := &cobra.Command{Use: name + " GPU", Short: short, Args: cmdutil.Needs("one GPU's UUID or its start, or HOST/INDEX", 1)}
		sub.Example = "  tfmesos gpus " + name + " GPU-3a13bd5c-7f20-4e1b-9c44-5d0e8a6f21b7\n  tfmesos gpus " + name + " gpu-1/0"
		cmd.AddCommand(sub)
		return term.OnServer(sub, func(ctx context.Context, c *client.Client, ids []string) error { return answer(change(c, ctx, ids[0])) })
	}
	var reason string
	add("disable", "Give a GPU to no new task", func(c *client.Client, ctx context.Context, id string) (client.GPUList, error) {
		return c.DisableGPU(ctx, id, reason)
	}).Flags().StringVar(&reason, "reason", "", "`TEXT` that gpus shows beside it")
	add("enable", "Put a disabled, quarantined or suspect GPU back in use", (*client.Client).EnableGPU)
	add("release", "Free the unconfirmed GPUs of a task that you know is gone; name any one", (*client.Client).ReleaseGPU)
	return cmd
}

func printGPUs(w io.Writer, list client.GPUList) {
	var notes []string
	table := cmdutil.Table{{"HOST", "GPU", "MODEL", "DRIVER", "HEALTH", "STATE", "JOB"}}
	for _, agent := range list.Agents {
		host, driver := agent.Host, cmp.Or(agent.Driver, "-")
		if agent.Drained {
			host += " (drained)"
		}
		for _, g := range agent.GPUs {
			name := gpu.MarkSimulated(g.ID, agent.Simulated)
			table.Row(host, name, cmp.Or(g.Model, "-"), driver, string(g.Health), string(g.State), cmp.Or(g.Job, "-"))
			if g.Reason != "" {
				notes = append(notes, fmt.Sprintf("%s is %s: %s", name, g.Condition(), g.Reason))
			}
		}
		switch declared := fmt.Sprintf("%d declared", agent.Declared); {
		case agent.Problem != "":
			table.Row(host, declared, "-", driver, "unusable", "-", "-")
			notes = append(notes, agent.Host+": "+agent.Problem)
		case len(agent.GPUs) == 0 && agent.Declared > 0:
			table.Row(host, declared, "-", driver, "-", "-", "-")
		case len(agent.GPUs) == 0:
			table.Row(host, "none", "-", "-", "-", "-", "-")
		}
	}
	table.Print(w)
	for _, note := range notes {
		fmt.Fprintf(w, "\n%s\n", cmdutil.Printable(note))
	}
}
