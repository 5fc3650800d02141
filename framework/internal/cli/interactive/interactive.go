// Package interactive has the commands that lead into a running task: to a command, a terminal or a port.
package interactive

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	// A tunnel that is lost is tried every retryEvery, for reconnectFor.
	retryEvery, reconnectFor = 500 * time.Millisecond, 15 * time.Minute
	killTimeout              = 10 * time.Second
)

// Commands returns the commands of this group.
func Commands(term *cmdutil.Terminal) []*cobra.Command {
	return []*cobra.Command{execCommand(term), attachCommand(term), forwardCommand(term), boardCommand(term)}
}

// choice names one of a job's tasks. The zero choice is for a job that has only one.
type choice struct {
	task       string
	experiment *int
}

// onTask makes a command act on a task of the job that its first argument names.
func onTask(term *cmdutil.Terminal, cmd *cobra.Command, run func(ctx context.Context, l *link, args []string) error) *cobra.Command {
	task := cmd.Flags().String("task", "", "the `TASK`, if the job has several: an index, role:index, or a task id")
	experiment := cmd.Flags().Int("experiment", 0, "experiment `N` of a sweep")
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		job, err := c.Job(ctx, args[0], client.JobOptions{})
		if err != nil {
			return cmdutil.FromServer(err)
		}
		l := &link{Terminal: term, client: c, job: &job, choice: choice{task: *task}}
		if cmd.Flags().Changed("experiment") {
			l.experiment = experiment
		}
		if task, err := l.pick(job); err != nil {
			return err
		} else if isOver(job, task) {
			return notRunning(job, task)
		}
		return run(ctx, l, args[1:])
	})
}

// pick needs no choice among the tasks that have ended, or are being replaced, if one other is left.
func (c choice) pick(job client.Job) (client.Task, error) {
	tasks := slices.DeleteFunc(slices.Clone(job.Tasks), func(task client.Task) bool {
		return c.experiment != nil && (task.Experiment == nil || *task.Experiment != *c.experiment) ||
			c.task != "" && !slices.Contains([]string{task.ID, follow.MemberName(task), strconv.Itoa(task.Index)}, c.task)
	})
	live := slices.DeleteFunc(slices.Clone(tasks), func(task client.Task) bool { return task.State.Ended() || task.Outdated })
	switch {
	case len(tasks) == 0:
		return client.Task{}, fmt.Errorf("job %s has no such experiment or task; see tfmesos status %s", job.ID, job.ID)
	case len(live) > 1:
		return client.Task{}, fmt.Errorf("job %s has %d live tasks; choose one with --task or --experiment, from tfmesos status %s", job.ID, len(live), job.ID)
	}
	return append(live, tasks...)[0], nil
}

// isOver reports whether the task will not run again.
func isOver(job client.Job, task client.Task) bool {
	return job.State.Ended() || task.State == client.TaskFinished && job.Service == nil ||
		slices.ContainsFunc(job.Experiments, func(e client.Experiment) bool { return e.Index == *task.Experiment && e.State.Ended() })
}

func notRunning(job client.Job, task client.Task) error {
	if job.State == client.Running {
		return fmt.Errorf("task %s of %s is not running: it is %s", follow.TaskName(task), job.ID, task.State)
	}
	return fmt.Errorf("there is no running task: %s", follow.Headline(job))
}

// errOver says that the task of a link will not run again.
var errOver = errors.New("the task has ended")

// link makes tunnels to one task, through restarts of the server and of the task.
type link struct {
	*cmdutil.Terminal
	client *client.Client
	// job and current are as last seen.
	job     *client.Job
	current client.Task
	choice
	// connected is set once there has been a tunnel.
	connected bool
}

// await follows the job until the task is as wanted, and says meanwhile why it waits.
func (l *link) await(ctx context.Context, wanted func(client.Task) bool) error {
	var unclear error
	jobs, f := []client.Job{*l.job}, follow.Follower{Printer: &follow.Printer{Terminal: l.Terminal}, Client: l.client, Replacements: true}
	f.Until = func(job client.Job) bool {
		task, err := l.pick(job)
		return err != nil || wanted(task) || isOver(job, task) && len(job.Tasks) > 1 // a job's end brings its results
	}
	err := f.Follow(ctx, jobs)
	*l.job = jobs[0]
	if l.current, unclear = l.pick(*l.job); err == nil && l.job.State.Ended() || unclear == nil && isOver(*l.job, l.current) {
		return errOver
	}
	return errors.Join(err, unclear)
}

// connect returns a tunnel once the task is in one of the states. After the first, it outwaits a server that is away.
func (l *link) connect(ctx context.Context, states ...client.TaskState) (*client.Tunnel, error) {
	ready := func(task client.Task) bool { return slices.Contains(states, task.State) }
	for since := time.Now(); ; {
		if err := l.await(ctx, ready); err != nil {
			return nil, err
		}
		tunnel, err := l.client.Tunnel(ctx, l.current.ID)
		if err == nil {
			l.connected = true
			return tunnel, nil
		}
		if status := cmdutil.StatusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden || ctx.Err() != nil {
			return nil, err
		}
		if l.movedOn(ctx) {
			since = time.Now()
		} else if !l.connected || time.Since(since) > reconnectFor {
			return nil, cmdutil.FromServer(err)
		}
	}
}

// movedOn looks at the job again after a pause, and reports whether the task has changed.
func (l *link) movedOn(ctx context.Context) bool {
	pause(ctx)
	job, err := l.client.Job(ctx, l.job.ID, client.JobOptions{Run: l.job.Run})
	if err != nil {
		return false
	}
	*l.job = job
	task, _ := l.pick(job)
	return task.ID != l.current.ID || task.State != l.current.State
}

func pause(ctx context.Context) {
	wait.Sleep(ctx, retryEvery)
}

// lost says that a tunnel has closed, unless that is the task's end, which has its own message.
func (l *link) lost(ctx context.Context, err error) {
	if !l.movedOn(ctx) && ctx.Err() == nil {
		l.Say("%v; trying again for %s", err, reconnectFor)
	}
}

// name is that of the task, as last seen.
func (l *link) name() string { return l.job.ID + " " + follow.TaskName(l.current) }

// verdict tells how the task has ended.
func (l *link) verdict() error {
	if !l.job.State.Ended() {
		return cmdutil.ExitError{Code: cmdutil.ExitJobFailed, Cause: notRunning(*l.job, l.current)}
	}
	l.Say("%s", follow.Headline(*l.job))
	if l.job.State == client.Failed {
		follow.PrintEvidence(l.Err, l.current.Message, l.job.Reason)
	}
	if l.job.State != client.Succeeded {
		return cmdutil.ExitError{Code: cmdutil.ExitJobFailed}
	}
	return nil
}

// Kill ends a job that was started for the user's session, and waits for that until the next Ctrl-C.
func Kill(ctx context.Context, term *cmdutil.Terminal, c *client.Client, job *client.Job) {
	if job.State.Ended() {
		return
	}
	term.Say("killing %s", job.ID)
	ctx, stop := cmdutil.UntilSignal(ctx)
	defer stop()
	asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout) // timeout(1) sends its signal twice
	defer cancel()
	if _, err := c.KillAll(asking, follow.Refs([]client.Job{*job})); err != nil {
		term.Say("%s may still be running (%v); see tfmesos status and kill", job.ID, err)
		return
	}
	l := link{Terminal: term, client: c, job: job}
	_ = l.await(ctx, func(client.Task) bool { return false }) // the job ends whether or not we see it
}

// untilEnd returns a context that ends with any signal that would end the process, so that it can first clean up.
func untilEnd(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals, stop := follow.NotifyOfEnd()
	go func() {
		select {
		case <-signals:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel()
		stop()
	}
}
