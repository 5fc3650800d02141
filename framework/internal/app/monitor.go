package app

import (
	"net/http"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/metrics"
	"github.com/tfmesos/tfmesos/framework/internal/web"
)

const probeTimeout = 5 * time.Second

// monitors returns the web page, the metrics and the probes. The engine must not run yet.
func (a *App) monitors(stored []*job.Run) []api.Mount {
	events := metrics.NewEvents(stored)
	a.engine.Watch(events.Note)
	health := &metrics.Health{Connection: a.control.Connection, Patience: probeTimeout}
	page := web.Handler()
	return []api.Mount{
		// The page's files contain no data. It asks for a token, and sends it to /v1.
		{Pattern: "/{$}", Right: auth.None, Handler: page},
		{Pattern: web.Prefix, Right: auth.None, Handler: page},
		{Pattern: "/healthz", Right: auth.None, Handler: http.HandlerFunc(health.Live)},
		{Pattern: "/readyz", Right: auth.None, Handler: http.HandlerFunc(health.Ready)},
		{Pattern: "/metrics", Right: auth.Read, Handler: metrics.Handler(events, a.control.Summary)},
	}
}
