package app

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/api/marathon"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/container"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
	"github.com/tfmesos/tfmesos/framework/internal/metrics"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/relay"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	"github.com/tfmesos/tfmesos/framework/internal/web"
)

const probeTimeout = 5 * time.Second

// routes returns the handler of all that the framework serves. The engine must not run yet.
func (a *App) routes(stored msg.Snapshot, uploads *upload.Store, tunnels *relay.Relay) http.Handler {
	config := a.config
	server := &api.Server{
		Control: a.control, Logs: &kept.Reader{Agents: a.mesos, RunOfTask: a.control.Records.RunOfTask}, AgentAccess: a.mesos.Reader.Agents.AgentAccess,
		Files: a.mesos.Files, ShowLaunch: a.showLaunch, Tunnels: tunnels,
		Uploads: uploads, Keyring: config.Keyring,
	}
	if !config.Transient {
		server.Mounts, server.Backup = a.monitors(stored.Runs), a.store.Backup
	}
	events := marathon.NewEvents(stored, a.done)
	a.engine.Watch(events.Observe)
	v2 := &marathon.Server{Control: a.control, Events: events, Name: config.Name, Master: a.Cluster, Log: config.Log}
	server.Mounts = append(server.Mounts, v2.Mounts()...)
	return server.Handler()
}

// monitors returns the web page, the metrics and the probes.
func (a *App) monitors(stored []*job.Run) []api.Mount {
	events := metrics.NewEvents(stored)
	a.engine.Watch(events.Note)
	health := &metrics.Health{Connection: a.control.Connection, CanKeep: a.canKeep, Patience: probeTimeout}
	page := web.Handler()
	return []api.Mount{
		// The page's files contain no data. It asks for a token, and sends it to /v1.
		{Pattern: "/{$}", Right: auth.None, Handler: page},
		{Pattern: web.Prefix, Right: auth.None, Handler: page},
		{Pattern: "/healthz", Right: auth.None, Handler: http.HandlerFunc(health.Live)},
		{Pattern: "/readyz", Right: auth.None, Handler: http.HandlerFunc(health.Ready)},
		{Pattern: "/metrics", Right: auth.Read, Handler: metrics.Handler(events, a.control.Summary, health, a.config.Drops, a.collectors...)},
	}
}

// showLaunch returns what Mesos, the executor and Docker would be given.
func (a *App) showLaunch(ctx context.Context, launch msg.Launch) (client.Launch, error) {
	task, message := a.mesos.Preview(ctx, launch)
	shown := client.Launch{
		Job: launch.JobID, Role: launch.Role.Name, Host: launch.Agent.Hostname,
		StandIn: launch.Agent.ID == msg.StandInAgent, Simulated: launch.Agent.Host.Simulated != "",
	}
	var errs [3]error
	shown.TaskInfo, errs[0] = json.Marshal(task)
	shown.Executor, errs[1] = protojson.Marshal(message)
	shown.Docker, errs[2] = container.DockerCommand(task)
	return shown, errors.Join(errs[:]...)
}
