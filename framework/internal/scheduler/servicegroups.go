package scheduler

import "time"

// Group is one of Marathon's groups that was created as such, and so exists even with no app in it.
type Group struct {
	Owner   string    `json:"owner,omitempty"`
	Version time.Time `json:"version"`
}

// Groups returns them by id.
func (s *Scheduler) Groups() map[string]Group { return s.fleet.Groups }

// SetGroup records a group, or forgets it if it has no Version.
func (s *Scheduler) SetGroup(id string, group Group) {
	if s.fleet.Groups == nil {
		s.fleet.Groups = map[string]Group{}
	}
	if s.fleet.Groups[id] = group; group.Version.IsZero() {
		delete(s.fleet.Groups, id)
	}
	s.saveFleet()
}
