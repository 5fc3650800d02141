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
)

// onOwnFramework runs the jobs to their end on a framework that ends with them.
func (s *submission) onOwnFramework(ctx context.Context) error {
	signals, stop := notifyOfEnd()
	defer stop()
	framework, err := startOwnFramework(ctx, s.terminal, s.where.own)
	if err != nil {
		return err
	}
	defer framework.closeOrWarn()

	// Nothing starts unless everything can.
	for _, file := range s.files {
		for i := range file.Jobs {
			if _, err := framework.Admit(&file.Jobs[i]); err != nil {
				return fmt.Errorf("%s: %w", file.name, err)
			}
		}
	}
	if len(signals) > 0 {
		return errInterrupted
	}

	list, err := s.send(ctx, framework.client)
	if err != nil {
		return cmp.Or(framework.Err(), errors.Unwrap(err), err)
	}
	for _, job := range list.Jobs {
		if err := os.MkdirAll(filepath.Join(job.OutputDir, keptDir), 0o755); err != nil {
			return err
		}
	}

	f := s.follower(framework.client, list.Jobs)
	f.ownFramework, f.logs.keep = true, true
	if err = f.followOrKill(ctx, list.Jobs, signals); err != nil {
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
	keepResults(s.terminal, list.Jobs)
	return cmp.Or(s.printResults(list, true), err, verdict(list.Jobs))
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
