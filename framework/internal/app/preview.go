package app

import (
	"context"
	"encoding/json"
	"errors"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/container"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// showLaunch returns what Mesos, the executor and Docker would be given.
func (a *App) showLaunch(ctx context.Context, launch msg.Launch) (client.Launch, error) {
	task, message, err := a.mesos.Preview(ctx, launch)
	if err != nil {
		return client.Launch{}, err
	}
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
