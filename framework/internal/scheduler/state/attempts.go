package state

import (
	"container/list"
	"fmt"
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// A task keeps so many attempts, and the Message of so many. A message is mostly the end of a log, which has it too.
const (
	maxHistory  = 100
	maxMessages = 10
)

// Attempt is a job.Attempt with its task and run.
type Attempt struct {
	*job.Attempt
	Run  *Run
	Task *job.Task
	// Size is what it has of its agent while it is open.
	Size placement.Amount

	entry   *list.Element // in the list of open attempts, while it is one
	flushes int           // the state's count when its record was made
}

// GPU names one on an agent.
type GPU struct{ AgentID, ID string }

// Role returns its task's.
func (a *Attempt) Role() *job.Role { return a.Run.Spec.Role(a.Task.Role) }

// StopIntent says why it is being stopped, if it is.
func (a *Attempt) StopIntent() job.StopIntent { return a.Run.StopIntent(a.Attempt) }

// Ref names its Mesos task.
func (a *Attempt) Ref() msg.TaskRef { return msg.TaskRef{TaskID: a.ID, AgentID: a.AgentID} }

// Attempt returns the one with that Mesos task id, or nil.
func (s *State) Attempt(taskID string) *Attempt { return s.attempts[taskID] }

// Last returns the latest attempt of one of the run's tasks, which must have one.
func (r *Run) Last(task *job.Task) *Attempt { return r.state.attempts[task.Last().ID] }

// OpenAttempts returns those that may be using their agents, the oldest first.
func (s *State) OpenAttempts() []*Attempt {
	attempts := make([]*Attempt, 0, s.open.Len())
	for entry := s.open.Front(); entry != nil; entry = entry.Next() {
		attempts = append(attempts, entry.Value.(*Attempt))
	}
	return attempts
}

// OpenOn returns an agent's open attempts, the oldest first. The caller must not change the list.
func (s *State) OpenOn(agentID string) []*Attempt { return s.openOn[agentID] }

// UsedOn returns what the open attempts have of an agent.
func (s *State) UsedOn(agentID string) (sum placement.Amount) {
	for _, a := range s.openOn[agentID] {
		sum = sum.Plus(a.Size)
	}
	return sum
}

// Claimant returns the open attempt that has a GPU, or nil. Claims are an index of the records, so the two cannot disagree after a restart.
func (s *State) Claimant(agentID, gpuID string) *Attempt { return s.claims[GPU{agentID, gpuID}] }

// HasPreemptible reports whether any open attempt would give way to a job of that priority.
func (s *State) HasPreemptible(priority int) bool {
	for lower := range s.preemptible {
		if lower < priority {
			return true
		}
	}
	return false
}

// Launch records a task's next attempt, which claims its GPUs. The caller sets the task's state.
func (r *Run) Launch(now time.Time, task *job.Task, place placement.Placement) *Attempt {
	s, on, role := r.state, place.Offer.Agent, r.Spec.Role(task.Role)
	r.EditTask(task).Launches++
	s.Launches++
	r.Account.LastLaunch = s.Launches
	record := &job.Attempt{
		// Marathon's clients read the job's id from the text before the last dot.
		ID:          fmt.Sprintf("%s.%s-%d-%d%s", r.Spec.FlatID(), r.ID, task.Seq, task.Launches, s.history.Restored),
		Number:      task.NextNumber(),
		State:       job.TaskStaging,
		FrameworkID: s.FrameworkID,
		AgentID:     on.ID,
		AgentURL:    on.URL,
		Host:        on.Hostname,
		Fields:      place.Fields,
		Simulated:   on.Host.Simulated != "" && role.GPUs > 0,
		Isolated:    place.Isolated,
		GPUs:        gpu.IDs(place.GPUs),
		Ports:       place.Ports,
		LaunchedAt:  now,
	}
	if r.Spec.Gang {
		record.Address = job.HostPort(record.AgentAddress(), role.PortNamed(job.PeerPort, place.Ports))
	}
	r.trimHistory(task)
	task.Attempts = append(task.Attempts, record)
	r.activate()
	a := r.index(task, record)
	a.charge(1)
	return a
}

// trimHistory makes room for one more attempt. One that still claims GPUs stays.
func (r *Run) trimHistory(task *job.Task) {
	for _, old := range task.Attempts[:max(len(task.Attempts)+1-maxMessages, 0)] {
		if old.Message != "" {
			r.state.attempts[old.ID].Edit().Message = ""
		}
	}
	for len(task.Attempts) >= maxHistory {
		i := slices.IndexFunc(task.Attempts[:len(task.Attempts)-1], func(a *job.Attempt) bool { return !a.Open() })
		if i < 0 {
			return
		}
		if oldest := task.Attempts[i]; oldest.State == job.TaskLost && !oldest.Uncounted {
			if r.CountLoss(oldest.AgentID, -1); r.Spec.Retries != job.Unlimited { // what runs for ever is forgiven
				task.EarlierLosses++
			}
		}
		r.state.dropAttempt(task.Attempts[i])
		task.Attempts = slices.Delete(task.Attempts, i, i+1)
	}
}

// CountLoss changes the number of attempts that the run has lost on an agent.
func (r *Run) CountLoss(agentID string, count int) {
	r.LostOn = orEmpty(r.LostOn)
	addCount(r.LostOn, agentID, count)
}

// addCount changes a count, and keeps only those above 0.
func addCount[K comparable](counts map[K]int, key K, change int) {
	if counts[key] += change; counts[key] <= 0 {
		delete(counts, key)
	}
}

func (r *Run) index(task *job.Task, record *job.Attempt) *Attempt {
	s, a := r.state, &Attempt{Attempt: record, Run: r, Task: task, flushes: r.state.flushes}
	s.attempts[a.ID] = a
	if a.Open() {
		a.Size, a.entry, s.openOn[a.AgentID] = placement.Need(a.Role()), s.open.PushBack(a), append(s.openOn[a.AgentID], a)
		if r.Spec.Preemptible {
			s.preemptible[r.Spec.Priority]++
		}
		a.claim()
	}
	if a.State == job.TaskLost && !a.Uncounted {
		r.CountLoss(a.AgentID, 1)
	}
	return a
}

func (a *Attempt) claim() {
	for _, id := range a.GPUs {
		a.Run.state.claims[GPU{a.AgentID, id}] = a
	}
}

// Claim records the GPUs that Mesos's isolator has chosen for an open attempt.
func (a *Attempt) Claim(gpuIDs []string) {
	a.Edit().GPUs = gpuIDs
	a.claim()
}

// SetUnconfirmed marks an attempt as abandoned, or as taken back.
func (a *Attempt) SetUnconfirmed(unconfirmed bool) {
	a.charge(-1)
	a.Edit().Unconfirmed = unconfirmed
	if a.charge(1); !unconfirmed {
		a.Run.state.pastUseDue = true // its record does not show that it was not charged meanwhile
	}
}

// Close frees what an attempt had, once it is known to be gone. It reports whether the attempt was open.
func (a *Attempt) Close() bool {
	s, record, entry, spec := a.Run.state, a.Edit(), a.entry, &a.Run.Spec
	a.charge(-1)
	a.entry, record.Use, record.Unconfirmed = nil, nil, false
	if entry == nil {
		return false
	}
	s.open.Remove(entry)
	if s.openOn[a.AgentID] = slices.DeleteFunc(s.openOn[a.AgentID], func(other *Attempt) bool { return other == a }); len(s.openOn[a.AgentID]) == 0 {
		delete(s.openOn, a.AgentID)
	}
	if spec.Preemptible {
		addCount(s.preemptible, spec.Priority, -1)
	}
	for _, id := range a.GPUs {
		if key := (GPU{a.AgentID, id}); s.claims[key] == a {
			delete(s.claims, key)
		}
	}
	return true
}

// Forget takes a task's last attempt, which is closed, out of its history.
func (a *Attempt) Forget() {
	a.Run.state.dropAttempt(a.Attempt)
	a.Run.EditTask(a.Task).Attempts = a.Task.Attempts[:len(a.Task.Attempts)-1]
}

// Sample sets what the latest samples show of an attempt's GPUs. That is stored only with its next change.
func (a *Attempt) Sample(use []job.GPUUse, usage *job.GPUUsage) {
	if a.Show().Use = use; !a.State.Ended() {
		a.Usage = usage
	}
}

// Show is Edit for a change that readers see at once, and that is stored only with the next.
func (a *Attempt) Show() *job.Attempt {
	changes := &a.Run.state.changes
	changes.Sampled = append(changes.Sampled, msg.TaskOf{Run: a.Run.Run, Task: a.Task})
	return a.unshare()
}
