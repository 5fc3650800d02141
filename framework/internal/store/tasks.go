package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// taskRecord has only a task's last attempt. Each earlier one has a record of
// its own, so that a task which restarts often does not write them all each time.
type taskRecord struct {
	*job.Task
	// Earlier has the Number of each.
	Earlier []int `json:"earlier,omitempty"`
}

func (r Records) loadTask(run *job.Run, task *job.Task) error {
	key, record := taskKey(run, task), taskRecord{Task: task}
	if err := get(r.Tasks, key, &record); err != nil {
		return err
	}
	earlier := make([]*job.Attempt, len(record.Earlier))
	for i, number := range record.Earlier {
		if err := json.Unmarshal(r.Tasks.Get(attemptKey(key, number)), &earlier[i]); err != nil {
			return fmt.Errorf("attempt %d: %w", number, err)
		}
	}
	task.Attempts = slices.Insert(task.Attempts, 0, earlier...)
	return nil
}

func (r Records) saveTask(run *job.Run, task *job.Task) error {
	key, record := taskKey(run, task), taskRecord{Task: new(*task)}
	if task.Launches < 2 && len(task.Attempts) < 2 {
		return put(r.Tasks, key, record)
	}
	var stored struct{ Earlier []int }
	errs, earlier := []error{get(r.Tasks, key, &stored)}, earlierAttempts(task)
	record.Attempts = task.Attempts[len(earlier):]
	for _, attempt := range earlier {
		record.Earlier = append(record.Earlier, attempt.Number)
		value, err := json.Marshal(attempt)
		if key := attemptKey(key, attempt.Number); err == nil && !bytes.Equal(value, r.Tasks.Get(key)) {
			err = r.Tasks.Put(key, value)
		}
		errs = append(errs, err)
	}
	for _, number := range stored.Earlier {
		if !slices.Contains(record.Earlier, number) {
			errs = append(errs, r.Tasks.Delete(attemptKey(key, number)))
		}
	}
	return errors.Join(append(errs, put(r.Tasks, key, record))...)
}

func (r Records) deleteTask(run *job.Run, task *job.Task) error {
	key := taskKey(run, task)
	errs := []error{r.Tasks.Delete(key)}
	for _, attempt := range earlierAttempts(task) {
		errs = append(errs, r.Tasks.Delete(attemptKey(key, attempt.Number)))
	}
	return errors.Join(errs...)
}

func earlierAttempts(task *job.Task) []*job.Attempt {
	return task.Attempts[:max(len(task.Attempts)-1, 0)]
}

func taskKey(run *job.Run, task *job.Task) []byte {
	return binary.BigEndian.AppendUint64(runKey(run), uint64(task.Seq))
}

func attemptKey(taskKey []byte, number int) []byte {
	return binary.BigEndian.AppendUint64(slices.Clip(taskKey), uint64(number))
}
