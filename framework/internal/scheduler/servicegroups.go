package scheduler

import "github.com/tfmesos/tfmesos/framework/internal/msg"

// setGroup records a group, or forgets it if it has no Version.
func (s *Scheduler) setGroup(id string, group msg.Group) {
	if s.fleet.Groups == nil {
		s.fleet.Groups = map[string]msg.Group{}
	}
	if s.fleet.Groups[id] = group; group.Version.IsZero() {
		delete(s.fleet.Groups, id)
	}
	s.saveFleet()
}
