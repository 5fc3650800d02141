package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
)

type logsOptions struct {
	follow                    bool
	run, task                 string
	attempt, tail, experiment int
}

func logsCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs ID",
		Short:   "Print a job's standard output and standard error, each on its own stream",
		Example: "  tfmesos logs /mnist -f\n  tfmesos logs /mnist --task 2 --attempt 1 --tail 50",
		Args:    cmdutil.Needs("one job's id", 1),
	}
	var o logsOptions
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "go on until the job ends")
	cmd.Flags().StringVar(&o.task, "task", "", "only this `TASK`: an index, role:index, or a task id")
	cmd.Flags().IntVar(&o.experiment, "experiment", -1, "only experiment `N` of a sweep")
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
		list, err := getJobs(ctx, c, ids, o.run)
		if err != nil {
			return err
		}
		wanted, tasks, err := o.selection(list.Jobs[0])
		if err != nil {
			return err
		}
		logs := (&follow.Printer{Terminal: term}).NewLogPrinter(c, list.Jobs)
		logs.Wanted, logs.OneTask, logs.Tail = wanted, tasks == 1, o.tail
		return logs.Show(ctx, list.Jobs, o.follow)
	})
}

// selection returns the test for the attempts that the options ask for, and how many tasks have them.
func (o logsOptions) selection(job client.Job) (wanted func(client.Task, client.Attempt) bool, tasks int, err error) {
	// from has the first attempt to show of each chosen task. Later ones follow, unless one was named.
	from := map[string]int{}
	only := o.attempt != 0
	for _, task := range job.Tasks {
		attempts := follow.Launched(task)
		named := slices.IndexFunc(attempts, func(a client.Attempt) bool { return a.ID == o.task })
		switch {
		case o.experiment >= 0 && (task.Experiment == nil || *task.Experiment != o.experiment):
		case named >= 0:
			from[follow.TaskName(task)], only = attempts[named].Number, true
		case o.task != "" && o.task != follow.MemberName(task) && o.task != strconv.Itoa(task.Index):
		case o.attempt == 0:
			from[follow.TaskName(task)] = task.Number
			if task.ID == "" {
				from[follow.TaskName(task)]-- // the next has not been launched
			}
		case o.attempt > 0 && o.attempt <= task.Number:
			from[follow.TaskName(task)] = o.attempt
		}
	}
	if len(from) == 0 && (o.task != "" || only || o.experiment >= 0) {
		return nil, 0, fmt.Errorf("job %s has no such experiment, task or attempt; see tfmesos status %s", job.ID, job.ID)
	}
	return func(task client.Task, attempt client.Attempt) bool {
		first, chosen := from[follow.TaskName(task)]
		return chosen && (attempt.Number == first || !only && attempt.Number > first)
	}, len(from), nil
}
