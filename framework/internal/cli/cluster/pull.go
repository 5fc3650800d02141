package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/cli/target"
	pb "github.com/tfmesos/tfmesos/proto"
)

type pullOptions struct {
	hosts, constraints []string
	keep, list, forget bool
}

func pullCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pull IMAGE...",
		Short: "Pull images on every agent, or on some",
		Long: `Pull images on every agent, or on some, with the scheduler's registry logins and
no time limit. It exits 1 unless every pull succeeded.`,
		Example: `  tfmesos pull ` + pb.TensorFlowGPUImage + `
  tfmesos pull nvcr.io/nvidia/tensorflow:25.02-tf2-py3 --constraint 'hostname:LIKE:gpu-.*' --keep
  tfmesos pull --list`,
	}
	var o pullOptions
	cmd.Flags().StringSliceVar(&o.hosts, "host", nil, "only on this `HOST`; may be repeated")
	cmd.Flags().StringArrayVar(&o.constraints, "constraint", nil, "only on agents that meet `FIELD:OPERATOR:VALUE`; may be repeated")
	cmd.Flags().BoolVar(&o.keep, "keep", false, "put the images on the server's standing list, for agents that join later")
	cmd.Flags().BoolVar(&o.list, "list", false, "show the standing list")
	cmd.Flags().BoolVar(&o.forget, "forget", false, "take the images off the standing list")
	cmd.MarkFlagsMutuallyExclusive("keep", "list", "forget")
	cluster := target.AddFlags(cmd, term)

	cmd.RunE = func(cmd *cobra.Command, images []string) error {
		if o.list != (len(images) == 0) {
			return errors.New("pull takes one or more images, or --list; see tfmesos pull --help")
		}
		request, err := o.request(images)
		if err != nil {
			return err
		}
		where, err := cluster.Choose()
		if err != nil {
			return err
		}
		if where.Server == nil && (o.keep || o.list || o.forget) {
			return fmt.Errorf("only a server has a standing list; name one with --server or %s", cmdutil.ServerEnv)
		}
		ctx, stop := cmdutil.UntilSignal(cmd.Context())
		defer stop()
		c, done, err := where.Connect(ctx, term)
		if err != nil {
			return err
		}
		defer done()
		if o.list || o.forget {
			return editStandingList(ctx, term, c, images)
		}
		return pull(ctx, term, c, request)
	}
	return cmd
}

func (o pullOptions) request(images []string) (client.PullRequest, error) {
	request := client.PullRequest{Images: images, Keep: o.keep}
	for _, constraint := range o.constraints {
		parts := strings.SplitN(constraint, ":", 3)
		if len(parts) != 3 {
			return request, fmt.Errorf("--constraint is %q; write it like rack:IS:7", constraint)
		}
		request.Constraints = append(request.Constraints, parts)
	}
	if len(o.hosts) > 0 {
		names := make([]string, len(o.hosts))
		for i, host := range o.hosts {
			names[i] = regexp.QuoteMeta(host)
		}
		request.Constraints = append(request.Constraints, []string{"hostname", "LIKE", strings.Join(names, "|")})
	}
	return request, nil
}

// editStandingList forgets the images, if any, and prints what is left.
func editStandingList(ctx context.Context, term *cmdutil.Terminal, c *client.Client, forget []string) error {
	list, err := c.StandingImages(ctx)
	for i := 0; err == nil && i < len(forget); i++ {
		list, err = c.ForgetImage(ctx, forget[i])
	}
	return term.PrintAnswer(list, err, func(w io.Writer) {
		table := cmdutil.Table{{"IMAGE", "AGENTS"}}
		for _, image := range list.Images {
			var constraints []string
			for _, constraint := range image.Constraints {
				constraints = append(constraints, strings.Join(constraint, ":"))
			}
			table.Row(image.Image, cmp.Or(strings.Join(constraints, " "), "all"))
		}
		table.Print(w)
	})
}

func pull(ctx context.Context, term *cmdutil.Terminal, c *client.Client, request client.PullRequest) error {
	op, err := c.Pull(ctx, request)
	if err != nil {
		return cmdutil.FromServer(err)
	}
	if len(op.Steps) == 0 && !request.Keep {
		return errors.New("there is no such agent to pull on; see tfmesos gpus for the hosts")
	}

	tenths := map[int]int64{}
	op, err = follow.AwaitOperation(ctx, c, op, func(op client.Operation) {
		for i, task := range op.Steps {
			if task.State == client.SystemTaskRunning && task.TotalBytes > 0 && tenths[i] != 1+task.DoneBytes*10/task.TotalBytes {
				tenths[i] = 1 + task.DoneBytes*10/task.TotalBytes
				term.Say("%s: %s: %s of %s", task.Host, task.Image, units.HumanSize(float64(task.DoneBytes)), units.HumanSize(float64(task.TotalBytes)))
			}
		}
	})
	if err != nil {
		return err
	}

	var failed error
	if slices.ContainsFunc(op.Steps, func(task client.SystemTask) bool { return task.State != client.SystemTaskSucceeded }) {
		failed = cmdutil.ExitError{Code: cmdutil.ExitJobFailed}
	}
	return cmp.Or(term.Print(op, func(w io.Writer) {
		table := cmdutil.Table{{"HOST", "IMAGE", "RESULT", "REASON"}}
		for _, task := range op.Steps {
			table.Row(task.Host, task.Image, string(task.State), task.Reason)
		}
		table.Print(w)
	}), failed)
}
