package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/app"
)

// keptDir, in a run's output folder, holds the logs and result of a submit that was its own framework.
const keptDir = "tfmesos"

// runOwnFramework runs the jobs to their end on a framework that ends with them.
func runOwnFramework(ctx context.Context, term *terminal, config app.Config, files []jobFile) error {
	signals, stop := notifyOfEnd()
	defer stop()

	framework, err := startOwnFramework(ctx, term, config)
	if err != nil {
		return err
	}
	defer framework.closeOrWarn()
	return runJobs(ctx, term, framework, files, signals)
}

func runJobs(ctx context.Context, term *terminal, framework *ownFramework, files []jobFile, signals <-chan os.Signal) error {
	// Nothing starts unless everything can.
	for _, file := range files {
		for i := range file.Jobs {
			if _, err := framework.Admit(&file.Jobs[i]); err != nil {
				return fmt.Errorf("%s: %w", file.name, err)
			}
		}
	}
	if len(signals) > 0 {
		return errInterrupted
	}

	c := framework.client
	list, err := submitFiles(ctx, term, c, files)
	if err != nil {
		return cmp.Or(framework.Err(), errors.Unwrap(err), err)
	}
	for _, job := range list.Jobs {
		if err := os.MkdirAll(filepath.Join(job.OutputDir, keptDir), 0o755); err != nil {
			return err
		}
	}

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	ids := make([]string, len(list.Jobs))
	for i, job := range list.Jobs {
		ids[i] = job.ID
	}
	go killOnSignal(ctx, term, c, ids, signals, abort)

	logs := &logPrinter{term: term, client: c, prefix: prefixes(list.Jobs), tail: -1, keep: true}
	err = (&follower{term: term, client: c, logs: logs, progress: true}).follow(ctx, list.Jobs)
	logs.flush()
	if err != nil {
		if !errors.Is(err, errInterrupted) {
			<-framework.Done() // its API fails for no other reason
			err = cmp.Or(framework.Err(), err)
		}
		if closeErr := framework.Close(); closeErr == nil {
			markTornDown(list.Jobs)
		} else if errors.Is(err, errInterrupted) {
			err = closeErr
		} else {
			err = errors.Join(err, closeErr)
		}
	}
	keepResults(term, list.Jobs)
	return cmp.Or(term.printResults(list, true), err, verdict(list.Jobs))
}

// killOnSignal kills the jobs at the first signal, and stops waiting for them at the next Ctrl-C.
func killOnSignal(ctx context.Context, term *terminal, c *client.Client, ids []string, signals <-chan os.Signal, abort func(error)) {
	for killed := false; ; killed = true {
		select {
		case <-ctx.Done():
			return
		case received := <-signals:
			if killed && received == os.Interrupt {
				abort(errInterrupted)
			}
			if killed {
				continue
			}
			term.say("%s: killing the jobs; Ctrl-C now stops waiting for them to end", signalNames[received])
			for _, id := range ids {
				if _, err := c.Kill(ctx, id); err != nil {
					abort(errInterrupted)
				}
			}
		}
	}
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

func keepResults(term *terminal, jobs []client.Job) {
	for _, job := range jobs {
		var result bytes.Buffer
		err := writeJSON(&result, client.JobList{Jobs: []client.Job{job}})
		if err == nil {
			err = os.WriteFile(filepath.Join(job.OutputDir, keptDir, "result.json"), result.Bytes(), 0o644)
		}
		if err == nil && job.Experiments != nil {
			result.Reset()
			err = errors.Join(writeExperiments(&result, job), os.WriteFile(filepath.Join(job.OutputDir, keptDir, "experiments.csv"), result.Bytes(), 0o644))
		}
		if err != nil {
			term.say("warning: cannot keep the result of %s: %v", job.ID, err)
		}
	}
}
