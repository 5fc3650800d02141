package job

// StopIntent is why an attempt is being stopped.
type StopIntent int

// Where several apply, the first counts.
const (
	NoStop          StopIntent = iota
	StopDismissed              // its service no longer wants it
	StopRunEnding              // its run's result has been decided
	StopRunKilled              // a user has killed its run
	StopPreempted              // a job of higher priority needs its room
	StopInterrupted            // the server stops, and its embedded cluster with it
	StopEvicted                // its host has been drained
	StopGangMember             // another member of its gang has failed
)

// StopIntent says why one of the run's attempts is being stopped. Whatever stops a task, or reports why, asks this.
func (r *Run) StopIntent(a *Attempt) StopIntent {
	switch {
	case a.Dismissed != "":
		return StopDismissed
	case r.Ending != nil:
		return StopRunEnding
	case r.KillRequested:
		return StopRunKilled
	case a.PreemptedBy != "":
		return StopPreempted
	case a.Interrupted:
		return StopInterrupted
	case a.Evicted:
		return StopEvicted
	case r.MemberFailed:
		return StopGangMember
	}
	return NoStop
}
