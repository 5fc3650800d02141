package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/cli/target"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// onOwnFramework runs the jobs to their end on a framework that ends with them.
func (s *submission) onOwnFramework(ctx context.Context, signals <-chan os.Signal) error {
	framework, err := target.StartOwnFramework(ctx, s.Terminal, s.where.Own)
	if err != nil {
		return err
	}
	defer framework.CloseOrWarn()

	// Nothing starts unless everything can.
	for _, file := range s.files {
		for i := range file.Jobs {
			if _, err := framework.Fit(&file.Jobs[i]); err != nil {
				return fmt.Errorf("%s: %w", file.Name, err)
			}
		}
	}
	if len(signals) > 0 {
		return cmdutil.ErrInterrupted
	}

	list, err := s.send(ctx, framework.Client)
	if err != nil {
		return cmp.Or(framework.Err(), errors.Unwrap(err), err)
	}

	if s.attend != nil {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		go func() { // or else it would be waited for, as a server is
			<-framework.Done()
			stop()
		}()
		err := s.attend(ctx, s.Terminal, framework.Client, &list.Jobs[0])
		keepLogs(ctx, s.Terminal, framework.Client, list.Jobs[0])
		markTornDown(list.Jobs)
		keepResults(s.Terminal, list.Jobs)
		return cmp.Or(framework.Err(), err)
	}

	f := s.follower(framework.Client, list.Jobs)
	f.OwnFramework, f.Logs.Keep, f.Ready = true, true, nil // its services last only as long as it does
	if err = f.FollowOrKill(ctx, list.Jobs, signals); err != nil {
		if !errors.Is(err, cmdutil.ErrInterrupted) {
			<-framework.Done() // its API fails for no other reason
			err = cmp.Or(framework.Err(), err)
		}
		if closeErr := framework.Close(); closeErr == nil {
			markTornDown(list.Jobs)
		} else if errors.Is(err, cmdutil.ErrInterrupted) {
			err = closeErr
		} else {
			err = errors.Join(err, closeErr)
		}
	}
	keepResults(s.Terminal, list.Jobs)
	return cmp.Or(s.PrintResults(list, true), err, f.Verdict(list.Jobs))
}

// markTornDown records what the framework's teardown has done to the jobs that are still live.
func markTornDown(jobs []client.Job) {
	for i := range jobs {
		job := &jobs[i]
		if job.State.Ended() {
			continue
		}
		job.State, job.Reason = client.Killed, "killed with its framework, without waiting for its tasks to end"
		for j := range job.Tasks {
			if !job.Tasks[j].State.Ended() {
				job.Tasks[j].State = client.TaskKilled
			}
		}
	}
}

// keepLogs saves the logs of a job that nobody has followed.
func keepLogs(ctx context.Context, term *cmdutil.Terminal, c *client.Client, job client.Job) {
	silent := follow.Printer{Terminal: &cmdutil.Terminal{Streams: cmdutil.Streams{Out: io.Discard, Err: io.Discard}, Screen: &tty.Screen{}}}
	logs := silent.NewLogPrinter(c, []client.Job{job})
	logs.Keep = true
	if logs.Show(ctx, job) != nil {
		term.Say("warning: not all of the logs of %s could be kept in its output folder", job.ID)
	}
}

func keepResults(term *cmdutil.Terminal, jobs []client.Job) {
	for _, job := range jobs {
		folder, err := kept.Open(job.OutputDir)
		if err == nil {
			err = errors.Join(folder.WriteRecord(job), folder.Close())
		}
		if err != nil {
			term.Say("warning: cannot keep the result of %s: %v", job.ID, err)
		}
	}
}
