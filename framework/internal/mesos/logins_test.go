package mesos

import (
	"context"
	"errors"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func TestASlowCredentialHelperKeepsOnlyItsPullWaiting(t *testing.T) {
	m, helper := healthyMaster(t), make(chan error)
	c := runWith(t, "", Config{
		Masters:  []string{m.URL},
		Executor: func(map[string]string) (url, digest string) { return "", "" },
		Login:    func(context.Context, string) (*tfmesospb.Login, error) { return nil, <-helper },
	})
	<-c.events
	<-m.calls
	offer, err := (&mesos.Offer{}).Marshal()
	require.NoError(t, err)
	pull := msg.Launch{TaskID: "pull", System: msg.Pull, Image: "registry.example/tf", Role: &job.Role{}, Agent: placement.Agent{ID: "a"}}
	launched := func() (tasks []mesos.TaskInfo) {
		call := <-m.calls
		require.Equal(t, api.Call_ACCEPT, call.Type)
		return call.Accept.Operations[0].Launch.TaskInfos
	}

	c.Send(append([]msg.Call{
		msg.Accept{Source: offer, Launches: []msg.Launch{pull, {TaskID: "job", Role: &job.Role{}}}},
	}, kills(1)...))
	tasks := launched()
	require.Len(t, tasks, 1)
	assert.Equal(t, "job", tasks[0].TaskID.Value)
	assert.Equal(t, api.Call_KILL, (<-m.calls).Type)
	assert.Empty(t, c.events)

	helper <- errors.New("the helper did not answer")
	assert.Equal(t, msg.Status{TaskID: "pull", AgentID: "a", State: job.TaskQueued}, <-c.events)
	c.Send([]msg.Call{msg.Accept{Source: offer, Launches: []msg.Launch{pull}}})
	var told tfmesospb.Launch
	require.NoError(t, proto.Unmarshal(launched()[0].Data, &told))
	assert.Equal(t, "the helper did not answer", told.Pull.LoginProblem, "the answer has waited for it")
}
