// Package metrics tells monitoring how the scheduler is doing: Prometheus metrics, liveness and readiness.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const namespace = "tfmesos"

// Drops counts what a server has given up, so as not to wait for it. Either may be nil.
type Drops struct{ LogLines, Clients func() int64 }

// Handler serves the counts of events, the state that summarize gives at each scrape, the process's own metrics, and any more.
func Handler(events *Events, summarize Summarize, health *Health, drops Drops, more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	counter := func(name, help string, count func() int64) {
		if count != nil {
			registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help},
				func() float64 { return float64(count()) }))
		}
	}
	counter("log_lines_dropped_total", "Lines of the server's log that its standard error would not take.", drops.LogLines)
	counter("stalled_clients_dropped_total", "Connections that were closed because their client read nothing.", drops.Clients)
	registry.MustRegister(prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Namespace: namespace, Name: "store_writable", Help: "1 while the data folder is in place and has room for new jobs."},
		func() float64 {
			if health.refusesWork() {
				return 0
			}
			return 1
		}))
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), state{summarize},
		events.launches, events.attempts, events.checkFailures, events.runs, events.wait, events.start, events.commit,
	)
	registry.MustRegister(more...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
