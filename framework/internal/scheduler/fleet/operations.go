package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

const (
	// operationMemory is how long an operation can be asked about once it is done, unless these limits are reached.
	operationMemory                   = time.Hour
	maxOperations, maxOperationsTasks = 1000, 500_000
	// No operation starts while an agent has so many system tasks, which take their room before any job.
	maxBacklog = 100
)

// Operation is the system tasks that one request asked for.
type Operation struct {
	ID    string
	Tasks []*SystemTask

	doneAt time.Time
}

// Done reports whether every task has ended.
func (o *Operation) Done() bool {
	return !slices.ContainsFunc(o.Tasks, func(t *SystemTask) bool { return !t.Ended() })
}

// NewOperation returns one with no task yet.
func (f *Fleet) NewOperation(id string) (*Operation, error) {
	if f.driver.Offline != "" {
		return nil, refusal.Offline.Because("the scheduler is not connected to the Mesos master: %s", f.driver.Offline)
	}
	for _, a := range f.Agents() {
		if n := len(f.system.liveOn[a.ID]); n >= maxBacklog {
			return nil, refusal.QueueFull.Because("%s has %d pulls and checks under way; ask again once some have ended", a.Hostname, n)
		}
	}
	if !f.makeRoomForOperation() {
		return nil, refusal.QueueFull.Because("%d requests for pulls and checks are under way; ask again once some have ended", len(f.operations))
	}
	f.operations[id] = &Operation{ID: id}
	return f.operations[id], nil
}

// makeRoomForOperation forgets those that ended first, while there are too many.
func (f *Fleet) makeRoomForOperation() bool {
	var done []*Operation
	tasks := 0
	for _, op := range f.operations {
		if tasks += len(op.Tasks); !op.doneAt.IsZero() {
			done = append(done, op)
		}
	}
	slices.SortFunc(done, func(a, b *Operation) int { return cmp.Or(a.doneAt.Compare(b.doneAt), cmp.Compare(a.ID, b.ID)) })
	for ; len(f.operations) >= maxOperations || tasks >= maxOperationsTasks; done = done[1:] {
		if len(done) == 0 {
			return false
		}
		delete(f.operations, done[0].ID)
		tasks -= len(done[0].Tasks)
	}
	return true
}

// Operation returns the one with that id.
func (f *Fleet) Operation(id string) (*Operation, error) {
	if op := f.operations[id]; op != nil {
		return op, nil
	}
	return nil, refusal.NotFound.Because("there is no operation %q; a server forgets them when it restarts, so ask again", id)
}

func (f *Fleet) forgetOperations() {
	for id, op := range f.operations {
		switch {
		case op.doneAt.IsZero() && op.Done():
			op.doneAt = f.driver.Now
		case !op.doneAt.IsZero() && f.driver.Now.Sub(op.doneAt) >= operationMemory:
			delete(f.operations, id)
		}
	}
}

// PullEverywhere starts an operation that pulls the images on every agent that meets the constraints. With keep, they join the standing list.
func (f *Fleet) PullEverywhere(id string, images []string, constraints []job.Constraint, keep bool) error {
	op, err := f.NewOperation(id)
	if err != nil {
		return err
	}
	added := map[*SystemTask]bool{} // two names may be of one image
	for _, name := range images {
		for _, a := range f.Agents() {
			if a.Matches(constraints) {
				if t := f.pull(a, name, true); !added[t] {
					added[t], op.Tasks = true, append(op.Tasks, t)
				}
			}
		}
		if keep {
			_ = f.ForgetImage(name) // it need not be there
			record := f.edit()
			record.Images = append(record.Images, msg.StandingImage{Image: f.imageKey(name), Constraints: constraints})
		}
	}
	return nil
}
