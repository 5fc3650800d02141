package metrics

import "github.com/prometheus/client_golang/prometheus"

// Reloads shows how the last reload of the config file went. The server's start counts as one.
type Reloads struct{ successful, successAt prometheus.Gauge }

// NewReloads returns those of a server that has just started.
func NewReloads() *Reloads {
	gauge := func(name, help string) prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help})
	}
	r := &Reloads{
		successful: gauge("config_last_reload_successful", "0 if the last reload of the config file was refused."),
		successAt:  gauge("config_last_reload_success_timestamp_seconds", "When the config file was last put in force."),
	}
	r.Note(true)
	return r
}

// Note follows a reload.
func (r *Reloads) Note(succeeded bool) {
	if !succeeded {
		r.successful.Set(0)
		return
	}
	r.successful.Set(1)
	r.successAt.SetToCurrentTime()
}

// Describe implements prometheus.Collector.
func (r *Reloads) Describe(to chan<- *prometheus.Desc) { prometheus.DescribeByCollect(r, to) }

// Collect implements prometheus.Collector.
func (r *Reloads) Collect(to chan<- prometheus.Metric) {
	to <- r.successful
	to <- r.successAt
}
