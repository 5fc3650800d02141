package simulation

import (
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// copyOutputs stands for the copier, on a cluster whose agents do not see the output folders. It follows each commit.
func (s *server) copyOutputs() {
	if !s.copies {
		return
	}
	s.oracle.eachTask(func(run *job.Run, task *job.Task) {
		for _, a := range task.Attempts {
			s.require(!a.Copying || a == task.Last() && run.Result == nil, OutputsFirst, "%s is still being copied, and its run is %s", a.ID, run.State())
		}
		if !task.Copying() {
			return
		}
		copied := scheduler.Copied{TaskID: task.Last().ID, EndedAt: task.Last().EndedAt}
		if s.copying[copied.TaskID].Equal(copied.EndedAt) {
			return
		}
		s.copying[copied.TaskID] = copied.EndedAt
		s.later(s.between(0, 3*time.Second), func() {
			if !s.calm() && s.chance(0.1) {
				copied.Lost, s.outputsLost[run.ID] = "its sandbox has gone", true
				s.counts["outputs lost"]++
			}
			s.log("copier", "has done with %s, lost: %q", copied.TaskID, copied.Lost)
			s.enqueue(input{apply: func() { _ = s.scheduler.Apply(s.now(), copied) }}) // it is never refused
		})
	})
}
