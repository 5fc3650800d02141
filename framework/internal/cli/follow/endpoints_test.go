package follow

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestEndpointsAreListedForRunningTasks(t *testing.T) {
	mapped := client.Attempt{State: client.TaskRunning, IP: "172.17.0.2", Healthy: new(true), Endpoints: []client.Endpoint{
		{Name: "http", Address: "10.0.0.5:31000", HostPort: 31000, ContainerPort: 80, Protocol: "tcp"},
		{Address: "172.17.0.2:53", ContainerPort: 53, Protocol: "udp"},
	}}
	plain := client.Attempt{State: client.TaskRunning, IP: "10.0.0.6", Endpoints: []client.Endpoint{{Name: "default", Address: "10.0.0.6:31999", HostPort: 31999}}}
	ended := client.Job{ID: "/ended", Tasks: []client.Task{{Attempt: client.Attempt{State: client.TaskFinished, IP: "10.0.0.7"}}}}

	var out strings.Builder
	printEndpoints(&out, []client.Job{ended})
	assert.Empty(t, out.String())
	printEndpoints(&out, []client.Job{ended, {ID: "/web", Tasks: []client.Task{
		{Role: "worker", Attempt: mapped},
		{Role: "worker", Index: 1, Attempt: plain},
		{Role: "worker", Index: 2, Attempt: client.Attempt{State: client.TaskRunning, IP: "10.0.0.8", Healthy: new(false)}},
	}}})
	assert.Equal(t, `
JOB   TASK      HEALTH     IP          PORT     ADDRESS
/web  worker:0  healthy    172.17.0.2  http     10.0.0.5:31000 -> 80/tcp
                                       1        172.17.0.2:53/udp
/web  worker:1  -          10.0.0.6    default  10.0.0.6:31999
/web  worker:2  unhealthy  10.0.0.8    -        -
`, out.String())

	assert.Equal(t, "http 10.0.0.5:31000 -> 80/tcp, 172.17.0.2:53/udp", listening(mapped))
	assert.Empty(t, listening(plain))
}
