package scheduler

import "github.com/tfmesos/tfmesos/framework/internal/msg"

// Groups returns them by id.
func (s *Scheduler) Groups() map[string]msg.Group { return s.fleet.Groups }

// SetGroup records a group, or forgets it if it has no Version.
func (s *Scheduler) SetGroup(id string, group msg.Group) {
	if s.fleet.Groups == nil {
		s.fleet.Groups = map[string]msg.Group{}
	}
	if s.fleet.Groups[id] = group; group.Version.IsZero() {
		delete(s.fleet.Groups, id)
	}
	s.saveFleet()
}
