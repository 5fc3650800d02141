package interactive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// A board's files are refreshed so often while a run is live, and otherwise only to show that it is still wanted.
const refreshLive, refreshEnded = 3 * time.Second, time.Minute

func boardCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "board ID[@RUN]...",
		Short: "Show runs in TensorBoard, at a URL on this machine",
		Long: `Show the event files of jobs and sweeps in TensorBoard, also while they train, and
print a URL that leads to it from this machine. TensorBoard runs as a job with no
GPU, in the image of the first job, until Ctrl-C.`,
		Example: "  tfmesos board /mnist /sweep\n  tfmesos board /mnist@82f0 /mnist --image " + pb.TensorFlowImage,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("board takes the ids of jobs, as in tfmesos board /mnist")
			}
			return nil
		},
	}
	o := boardOptions{path: "/" + rand.Text()}
	run := cmd.Flags().String("run", "", "show this `RUN` of the only job, and not its latest")
	port := cmd.Flags().Int("port", 0, "the `PORT` on this machine (default any)")
	cmd.Flags().StringVar(&o.image, "image", "", "a Docker `IMAGE` with TensorBoard (default the first job's, with its volumes, variables and requirements)")
	cmd.Flags().IntVar(&o.mem, "mem", 2048, "memory for TensorBoard, in `MIB`")
	cmd.Flags().StringVar(&o.timeout, "timeout", "12h", "end it after this `DURATION`")
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		switch {
		case *port < 0 || *port > math.MaxUint16:
			return fmt.Errorf("--port is %d; give 1 to %d", *port, math.MaxUint16)
		case o.mem <= 0:
			return fmt.Errorf("--mem is %d; give MiB, such as 2048", o.mem)
		case *run != "" && (len(ids) > 1 || strings.Contains(ids[0], "@")):
			return errors.New("--run is for one job; name each job's run as ID@RUN")
		}
		var refs []client.JobRef
		for _, id := range ids {
			id, own, _ := strings.Cut(id, "@")
			refs = append(refs, client.JobRef{ID: id, Run: own + *run})
		}
		b := board{Terminal: term, client: c}
		if err := b.find(ctx, refs); err != nil {
			return err
		}
		ctx, stop := untilEnd(ctx)
		defer stop()
		job, err := o.submit(context.WithoutCancel(ctx), c, b.jobs[0])
		if err != nil {
			return cmdutil.FromServer(err)
		}
		err = b.show(ctx, &job, o.path, *port)
		Kill(context.WithoutCancel(ctx), term, c, &job)
		return err
	})
}

// A board shows the event files of some runs.
type board struct {
	*cmdutil.Terminal
	client *client.Client
	jobs   []client.JobRef
	said   []string
}

// find fixes the runs, and refuses those that have nothing to show and never will.
func (b *board) find(ctx context.Context, refs []client.JobRef) error {
	found, err := b.client.RefreshBoard(ctx, client.BoardRequest{Jobs: refs})
	if err != nil {
		return cmdutil.FromServer(err)
	}
	const advice = "have the command write them under $TFMESOS_OUTPUT_DIR, as with Keras's TensorBoard callback"
	b.jobs = found.Jobs
	switch b.warn(found.Warnings...); {
	case found.Files > 0 || found.Partial:
	case found.Live:
		b.warn("there are no event files yet; " + advice)
	default:
		return errors.New("there are no event files to show; " + advice)
	}
	return nil
}

// show forwards to the board's job, and keeps its files fresh, until ctx or the job ends.
func (b *board) show(ctx context.Context, job *client.Job, path string, port int) error {
	var refreshing sync.WaitGroup
	defer refreshing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	l, stopLast := &link{Terminal: b.Terminal, client: b.client, job: job}, func() {}
	return Forward{Terminal: b.Terminal, Port: boardPort, Local: port, Page: func(context.Context, *client.Tunnel) (string, error) {
		stopLast()
		refreshing.Wait()
		ctx, cancel := context.WithCancel(ctx)
		request := client.BoardRequest{Jobs: b.jobs, Task: l.current.ID}
		stopLast = cancel
		refreshing.Go(func() { b.refresh(ctx, request) })
		return path + "/", nil
	}}.run(ctx, l)
}

func (b *board) refresh(ctx context.Context, request client.BoardRequest) {
	for failures := 0; ctx.Err() == nil; {
		start := time.Now()
		found, err := b.client.RefreshBoard(ctx, request)
		pause := max(refreshLive, 5*time.Since(start)) // so that large folders cost the server little
		switch b.warn(found.Warnings...); {
		case err != nil:
			// The end of the server or of the job has its own message, and a second failure is no such moment.
			status := cmdutil.StatusOf(err)
			if failures++; failures > 1 && status != 0 && status != http.StatusServiceUnavailable {
				b.warn("the curves are not up to date: " + err.Error())
			}
			pause = refreshLive
		case found.Partial:
			failures, pause = 0, 0
		case found.Live:
			failures = 0
		default:
			failures, pause = 0, refreshEnded
		}
		wait.Sleep(ctx, pause)
	}
}

// warn says each text once.
func (b *board) warn(texts ...string) {
	for _, text := range texts {
		if !slices.Contains(b.said, text) {
			b.said = append(b.said, text)
			b.Say("warning: %s", text)
		}
	}
}
