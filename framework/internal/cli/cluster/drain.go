package cluster

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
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

func awaitEmpty(ctx context.Context, term *cmdutil.Terminal, c *client.Client, host string, list client.GPUList) (client.GPUList, error) {
	told := 0
	isEmpty := func() bool {
		left := tasksOn(list, host)
		if left != told && left > 0 {
			term.Say("tasks left on %s: %d", host, left)
		}
		told = left
		return left == 0
	}
	if isEmpty() {
		return list, nil
	}
	for event, err := range c.Events(ctx, client.EventRequest{Topics: []client.Topic{client.GPUsTopic}}) {
		if err != nil {
			return list, err
		} else if event.Kind != client.GPUsEvent {
			continue
		}
		if list = event.GPUs; isEmpty() {
			break
		}
	}
	return list, nil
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
