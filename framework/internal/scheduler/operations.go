package scheduler

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// operationMemory is how long an operation can be asked about once it is done.
const operationMemory = time.Hour

// Operation is the steps that one request asked for.
type Operation struct {
	ID    string
	Steps []*Step

	doneAt time.Time
}

// Done reports whether every step has ended.
func (o *Operation) Done() bool {
	return !slices.ContainsFunc(o.Steps, func(step *Step) bool { return !step.Ended() })
}

func (s *Scheduler) newOperation(id string) (*Operation, error) {
	if s.offline != "" {
		return nil, refusal.Offline.Because("the scheduler is not connected to the Mesos master: %s", s.offline)
	}
	op := &Operation{ID: id}
	s.operations[op.ID] = op
	return op, nil
}

// Operation returns the operation with that id.
func (s *Scheduler) Operation(id string) (*Operation, error) {
	if op := s.operations[id]; op != nil {
		return op, nil
	}
	return nil, refusal.NotFound.Because("there is no operation %q; a server forgets them when it restarts, so ask again", id)
}

func (s *Scheduler) forgetOperations() {
	for id, op := range s.operations {
		switch {
		case op.doneAt.IsZero() && op.Done():
			op.doneAt = s.now
		case !op.doneAt.IsZero() && s.now.Sub(op.doneAt) >= operationMemory:
			delete(s.operations, id)
		}
	}
}

// Pull pulls the images on every agent that meets the constraints. With keep, they join the standing list.
func (s *Scheduler) pullImages(id string, images []string, constraints []job.Constraint, keep bool) error {
	op, err := s.newOperation(id)
	if err != nil {
		return err
	}
	for _, name := range images {
		for _, a := range s.sortedAgents() {
			if a.Matches(constraints) {
				if step := s.pull(a, name, true); !slices.Contains(op.Steps, step) {
					op.Steps = append(op.Steps, step)
				}
			}
		}
		if keep {
			_ = s.forgetImage(name) // it need not be there
			s.fleet.Images = append(s.fleet.Images, msg.StandingImage{Image: imageKey(name), Constraints: constraints})
			s.saveFleet()
		}
	}
	return nil
}
