package job

// Settings are the fields of a Spec that can be changed while its run is live.
type Settings struct {
	Priority       int `json:"priority,omitempty"`
	TimeoutSeconds int `json:"timeoutSeconds,omitempty"`
}

// Update records that a run's settings have been changed. Its Spec has the current ones.
type Update struct {
	Submitted Settings `json:"submitted"`
	Current   Settings `json:"current"`
}

// Settings returns the spec's.
func (s *Spec) Settings() Settings { return Settings{s.Priority, s.TimeoutSeconds} }

func (s *Spec) set(to Settings) { s.Priority, s.TimeoutSeconds = to.Priority, to.TimeoutSeconds }

// SetSettings changes the run's Spec, and records that.
func (r *Run) SetSettings(to Settings) {
	update := &Update{Submitted: r.Spec.Settings(), Current: to} // a new one, since readers share the old
	if r.Update != nil {
		update.Submitted = r.Update.Submitted
	}
	r.Update = update
	r.Spec.set(to)
}

// SpecFrom returns the Spec of an experiment that is stored without one, given the run that it was admitted with. Either may have been updated without the other.
func (r *Run) SpecFrom(first *Run) Spec {
	spec := first.Spec
	if r.Update != nil {
		spec.set(r.Update.Current)
	} else if first.Update != nil {
		spec.set(first.Update.Submitted)
	}
	return spec
}

// Submitted returns the run's Spec as it was before any update. Whatever runs the job again starts from that.
func (r *Run) Submitted() Spec {
	spec := r.Spec
	if r.Update != nil {
		spec.set(r.Update.Submitted)
	}
	return spec
}
