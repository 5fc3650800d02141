package scheduler

// AgentURLs returns the base of each known agent's API, by the agent's id.
func (s *Scheduler) AgentURLs() map[string]string {
	urls := map[string]string{}
	for _, listed := range s.GPUs() {
		if on := s.fleet.Agent(listed.AgentID); on != nil {
			urls[listed.AgentID] = on.URL
		}
	}
	return urls
}
