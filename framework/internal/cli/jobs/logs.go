package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
)

type logsOptions struct {
	follow, timestamps        bool
	run, task                 string
	attempt, tail, experiment int
}

func logsCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs ID",
		Short:   "Print the standard output and standard error of a job or a group, each on its own stream",
		Example: "  tfmesos logs /mnist -f --timestamps\n  tfmesos logs /mnist --task 2 --attempt 1 --tail 50",
		Args:    cmdutil.Needs("the id of one job or group", 1),
	}
	var o logsOptions
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "go on until the job ends, or the one experiment")
	cmd.Flags().BoolVarP(&o.timestamps, "timestamps", "t", false, "put before each line the time at which it was written, in UTC")
	cmd.Flags().StringVar(&o.task, "task", "", "only this `TASK`: an index, role:index, or a task id")
	cmd.Flags().IntVar(&o.experiment, "experiment", 0, "only experiment `N` of a sweep")
	cmd.Flags().IntVar(&o.attempt, "attempt", 0, "attempt `N` of each task, not the latest")
	cmd.Flags().IntVar(&o.tail, "tail", -1, "start with the last `N` lines of each stream")
	cmd.Flags().StringVar(&o.run, "run", "", "the run with this `ID`, not the latest")

	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, ids []string) error {
		if term.JSON() {
			return errors.New("logs are text; leave out --output json")
		}
		if cmd.Flags().Changed("tail") && o.tail < 0 || cmd.Flags().Changed("attempt") && o.attempt < 1 {
			return errors.New("--tail counts from 0, and --attempt from 1")
		}
		options := client.JobOptions{Run: o.run}
		if cmd.Flags().Changed("experiment") {
			options.Experiment = &o.experiment
		}
		f, err := find(ctx, c, ids, options)
		if err != nil {
			return err
		}
		job := f.Jobs[0]
		if len(f.Groups) > 0 && (o.task != "" || o.attempt != 0) {
			return fmt.Errorf("--task and --attempt are for one job, and %s is a group; name one, such as %s", f.Groups[0].ID, job.ID)
		}
		all := client.Job{ID: job.ID}
		for _, job := range f.Jobs {
			all.Tasks = append(all.Tasks, job.Tasks...)
		}
		wanted, tasks, err := o.selection(all)
		if err != nil {
			return err
		}
		logs := (&follow.Printer{Terminal: term}).NewLogPrinter(c, f.Jobs)
		logs.Wanted, logs.OneTask, logs.Tail = wanted, tasks == 1 && len(f.Jobs) == 1 && (o.task != "" || job.Service == nil), o.tail
		logs.Timestamps = o.timestamps
		if o.follow {
			return logs.Follow(ctx, f.Jobs, options.Experiment, o.run == "" && o.attempt == 0)
		}
		return logs.Show(ctx, f.Jobs...)
	})
}

// selection returns the test for the attempts that the options ask for, and how many tasks have them.
// Attempts and instances that are launched later pass it too, unless one attempt was named.
func (o logsOptions) selection(job client.Job) (wanted func(client.Task, client.Attempt) bool, tasks int, err error) {
	chosen := func(task client.Task) bool {
		return o.task == "" || o.task == follow.MemberName(task) || o.task == strconv.Itoa(task.Index)
	}
	// past has the attempts that another has already followed.
	past := map[string]bool{}
	for _, task := range job.Tasks {
		attempts := follow.Launched(task)
		for i, attempt := range attempts {
			if attempt.ID == o.task {
				return func(_ client.Task, attempt client.Attempt) bool { return attempt.ID == o.task }, 1, nil
			}
			past[attempt.ID] = i < len(attempts)-1
		}
		switch {
		case !chosen(task), o.attempt > task.Number:
		case o.attempt != 0 && o.attempt <= task.DroppedAttempts:
			err = fmt.Errorf("the first %s of %s %s are no longer kept; give a later one", cmdutil.Counted(task.DroppedAttempts, "attempt"), job.ID, follow.TaskName(task))
		default:
			tasks++
		}
	}
	if tasks == 0 && (o.task != "" || o.attempt != 0) {
		return nil, 0, cmp.Or(err, fmt.Errorf("job %s has no such task or attempt; see tfmesos status %s", job.ID, job.ID))
	}
	return func(task client.Task, attempt client.Attempt) bool {
		return chosen(task) && (attempt.Number == o.attempt || o.attempt == 0 && !past[attempt.ID])
	}, tasks, nil
}
