package state

import "github.com/tfmesos/tfmesos/framework/internal/msg"

// Report adds news of a host or a GPU to the next commit.
func (s *State) Report(change msg.HealthChange) { s.changes.Health = append(s.changes.Health, change) }
