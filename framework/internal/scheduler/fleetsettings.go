package scheduler

// FleetSettings is the command that sets what a server's config file says of agents.
type FleetSettings struct {
	// Prepull takes the place of that in the fleet's Config.
	Prepull []string
	// ReportHealth has each commit list the hosts and GPUs whose health has changed.
	ReportHealth bool
}

var _ Command = FleetSettings{}

func (c FleetSettings) apply(s *Scheduler) error {
	s.fleet.Config.Prepull = c.Prepull
	s.fleet.ReportHealth(c.ReportHealth)
	return nil
}
