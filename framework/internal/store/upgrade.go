package store

import (
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// upgrade brings the file and its runs to the current format, and keeps a copy of the file as it was.
func (s *Store) upgrade(from int, runs []*job.Run) error {
	kept := fmt.Sprintf("%s.format%d", s.db.Path(), from)
	if err := s.copyTo(kept); err != nil {
		return err
	}
	s.Notes = append(s.Notes, fmt.Sprintf("upgraded %s to format %d, which an older tfmesos cannot read; %s is the file as it was",
		s.db.Path(), format, kept))
	var changes msg.Changes
	if from < 4 {
		changes.Runs = toFormat4(from, runs)
	}
	return s.db.Update(func(tx *bolt.Tx) error {
		if err := (Records{Runs: tx.Bucket(runBucket)}).Save(changes); err != nil {
			return err
		}
		return stamp(tx)
	})
}

// toFormat4 converts the runs, and returns those that it has changed.
func toFormat4(from int, runs []*job.Run) (converted []*job.Run) {
	experiments := map[string]int{} // by submission
	for _, run := range runs {
		if run.Spec.Sweep != nil {
			experiments[run.Submission] = max(experiments[run.Submission], run.Experiment+1)
		}
	}
	for _, run := range runs {
		changed := from < 3 && run.ResultsOf(&job.Task{}).InstanceDir != ""
		run.Spec.SharedOutput = run.Spec.SharedOutput || changed
		for i, input := range run.After {
			run.After[i].Experiments, changed = experiments[input.Run], changed || experiments[input.Run] > 0
		}
		if changed {
			converted = append(converted, run)
		}
	}
	return converted
}
