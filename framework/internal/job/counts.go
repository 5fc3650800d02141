package job

import (
	"fmt"
	"strings"
)

// StateCounts counts the runs of a submission by state.
type StateCounts map[State]int

// State is the submission's. It is Succeeded only if that of every run is.
func (counts StateCounts) State() State {
	switch {
	case counts[Running]+counts[Succeeded]+counts[Failed]+counts[Killed] == 0:
		return Queued
	case counts[Queued]+counts[Running] > 0:
		return Running
	case counts[Killed] > 0:
		return Killed
	case counts[Failed] > 0:
		return Failed
	}
	return Succeeded
}

func (counts StateCounts) String() string {
	var parts []string
	for _, state := range []State{Succeeded, Failed, Killed, Running, Queued} {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return "experiments: " + strings.Join(parts, ", ")
}
