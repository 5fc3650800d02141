package cluster

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
)

func drainCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain HOST",
		Short: "Empty a host of this server's tasks, and keep new ones off it",
		Long: `Empty a host of this server's tasks, and keep new ones off it until undrain.

Its tasks get SIGTERM and their grace period, and then start again elsewhere or
when the host is back, at no cost to their retries. Drain returns once it is empty.`,
		Example: "  tfmesos drain gpu-1\n  tfmesos drain gpu-1 --let-finish",
		Args:    cmdutil.Needs("one host's name, as gpus lists it", 1),
	}
	letFinish := cmd.Flags().Bool("let-finish", false, "stop no task, but wait for them to end")
	noWait := cmd.Flags().Bool("no-wait", false, "return as soon as the server has the request")
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, hosts []string) error {
		host := hosts[0]
		list, err := c.Drain(ctx, host, !*letFinish)
		if err == nil && !*noWait {
			list, err = awaitEmpty(ctx, term, c, host, list)
		}
		return term.PrintAnswer(list, err, func(w io.Writer) {
			fmt.Fprintf(w, "%s is drained; tasks left on it: %d\n", cmdutil.Printable(host), tasksOn(list, host))
		})
	})
}

func awaitEmpty(ctx context.Context, term *cmdutil.Terminal, c *client.Client, host string, list client.GPUList) (_ client.GPUList, err error) {
	for told := 0; err == nil && tasksOn(list, host) > 0; list, err = c.GPUs(ctx) {
		if left := tasksOn(list, host); left != told {
			told = left
			term.Say("tasks left on %s: %d", host, left)
		}
		time.Sleep(follow.PollEvery)
	}
	return list, err
}

func tasksOn(list client.GPUList, host string) int {
	tasks := 0
	for _, agent := range list.Agents {
		if agent.Host == host {
			tasks += agent.Tasks
		}
	}
	return tasks
}

func undrainCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "undrain HOST",
		Short:   "Discover a drained host anew, and give it tasks again",
		Example: "  tfmesos undrain gpu-1",
		Args:    cmdutil.Needs("one host's name", 1),
	}
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, hosts []string) error {
		list, err := c.Undrain(ctx, hosts[0])
		return term.PrintAnswer(list, err, func(w io.Writer) { fmt.Fprintf(w, "%s takes tasks again\n", cmdutil.Printable(hosts[0])) })
	})
}
