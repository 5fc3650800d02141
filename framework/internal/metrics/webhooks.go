package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tfmesos/tfmesos/framework/internal/webhook"
)

func byReceiver(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(prometheus.BuildFQName(namespace, "", name), help, []string{"receiver"}, nil)
}

var (
	webhooksWaiting   = byReceiver("webhooks_waiting", "Webhooks that have yet to be delivered.")
	webhooksDelivered = byReceiver("webhooks_delivered_total", "Webhooks that their receiver has taken.")
	webhookFailures   = byReceiver("webhook_failures_total", "Tries to deliver a webhook that failed.")
	webhooksDropped   = byReceiver("webhooks_dropped_total", "Webhooks that were given up, since the backlog was full or the receiver was removed.")
)

// Webhooks returns each receiver's counts, by its name.
type Webhooks func() map[string]webhook.Stats

// Describe implements prometheus.Collector.
func (Webhooks) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{webhooksWaiting, webhooksDelivered, webhookFailures, webhooksDropped} {
		to <- desc
	}
}

// Collect implements prometheus.Collector.
func (w Webhooks) Collect(to chan<- prometheus.Metric) {
	for name, stats := range w() {
		to <- prometheus.MustNewConstMetric(webhooksWaiting, prometheus.GaugeValue, float64(stats.Waiting), name)
		to <- prometheus.MustNewConstMetric(webhooksDelivered, prometheus.CounterValue, float64(stats.Delivered), name)
		to <- prometheus.MustNewConstMetric(webhookFailures, prometheus.CounterValue, float64(stats.Failures), name)
		to <- prometheus.MustNewConstMetric(webhooksDropped, prometheus.CounterValue, float64(stats.Dropped), name)
	}
}
