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

const probePatience = 5 * time.Second

// mountMonitors adds the web page, the metrics and the probes to a server whose engine does not run yet.
func mountMonitors(server *api.Server, stored []*job.Run) {
	events := metrics.NewEvents(stored)
	server.Engine.Watch(events.Note)
	health := &metrics.Health{View: server.Engine.View, Patience: probePatience}
	page := web.Handler()
	server.Mounts = append(server.Mounts,
		// The page's files hold no data. It asks for a token, and sends it to /v1.
		api.Mount{Pattern: "/{$}", Right: auth.None, Handler: page},
		api.Mount{Pattern: web.Prefix, Right: auth.None, Handler: page},
		api.Mount{Pattern: "/healthz", Right: auth.None, Handler: http.HandlerFunc(health.Live)},
		api.Mount{Pattern: "/readyz", Right: auth.None, Handler: http.HandlerFunc(health.Ready)},
		api.Mount{Pattern: "/metrics", Right: auth.Read, Handler: metrics.Handler(events, server.Overview().Summary)},
	)
}
