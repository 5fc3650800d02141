// Package metrics tells monitoring how the scheduler is doing: Prometheus metrics, liveness and readiness.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const namespace = "tfmesos"

// Handler serves the counts of events, the state that summarize gives at each scrape, and the process's own metrics.
func Handler(events *Events, summarize Summarize) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), state{summarize},
		events.launches, events.attempts, events.checkFailures, events.runs, events.wait, events.start, events.commit,
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
