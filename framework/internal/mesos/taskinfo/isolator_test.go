package taskinfo

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"
	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/pool"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// isolated returns the launch of a role on an agent with 8 GiB, and what was logged.
func isolated(role job.Role) (*mesos.ExecutorInfo, *tfmesospb.Launch, *logtest.Hook) {
	log, logged := logtest.NewNullLogger()
	b := &Builder{User: "root", Log: log, Executor: func(map[string]string) (string, string) { return "http://scheduler/executor", "abc" }}
	launch := msg.Launch{JobID: "/job", Role: &role, OutputDir: "/out", Isolated: true}
	launch.Agent.Total.Mem = placement.ToMilli(8192)
	task, message := b.build(context.Background(), launch, "f", pool.New(nil, ""))
	return task.Executor, message, logged
}

func TestAnIsolatedTaskKeepsItsArgsOutOfMesossSight(t *testing.T) {
	executor, message, logged := isolated(job.Role{
		GPUs: 2, Args: []string{"train", "--key=secret"}, User: "ada", Fetch: []job.Fetch{{URI: "http://host/data"}},
		Container: &job.Container{Image: "tf", ShmMiB: 4096},
	})
	assert.Equal(t, []string{"train", "--key=secret"}, message.Args)
	assert.NotContains(t, executor.String(), "secret")
	assert.EqualValues(t, 2, message.IsolatedGpus)
	assert.Equal(t, mesos.ContainerInfo_MESOS, executor.Container.GetType())
	assert.Nil(t, executor.Container.Docker)
	assert.Equal(t, "ada", executor.Command.GetUser())
	assert.Len(t, executor.Command.URIs, 2)
	assert.Empty(t, logged.AllEntries())
}

func TestOnlyAForcedPullPassesOverMesossCache(t *testing.T) {
	for _, force := range []bool{false, true} {
		executor, _, _ := isolated(job.Role{Cmd: "true", Container: &job.Container{Image: "tf", ForcePull: force}})
		assert.Equal(t, !force, executor.Container.Mesos.Image.GetCached())
	}
}

func TestMoreSharedMemoryThanMesosGivesIsWarnedOf(t *testing.T) {
	_, _, logged := isolated(job.Role{Cmd: "true", Container: &job.Container{Image: "tf", ShmMiB: 4097}})
	require.Len(t, logged.AllEntries(), 1)
	assert.Contains(t, logged.LastEntry().Message, "/job asks for 4097 MiB of shared memory")
}

func TestUlimitsAsMesosTakesThem(t *testing.T) {
	assert.Equal(t, []mesos.RLimitInfo_RLimit{
		{Type: mesos.RLimitInfo_RLimit_RLMT_MEMLOCK},
		{Type: mesos.RLimitInfo_RLimit_RLMT_CORE, Soft: new(uint64(0)), Hard: new(uint64(math.MaxUint64))},
	}, rlimitInfo([]job.Ulimit{{Name: "memlock", Soft: -1, Hard: -1}, {Name: "core", Soft: 0, Hard: -1}}).Rlimits)
}

func TestUlimitsThatAnAgentMayIgnoreAreWarnedOf(t *testing.T) {
	for isolation, want := range map[string]string{
		"gpu/nvidia,posix/rlimits": "",
		"gpu/nvidia":               "/job runs on gpu-1 without its ulimits",
		"":                         "cannot be read",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if isolation == "" {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			reply, err := (&agent.Response{GetFlags: &agent.Response_GetFlags{Flags: []mesos.Flag{{Name: "isolation", Value: &isolation}}}}).Marshal()
			assert.NoError(t, err)
			w.Header().Set("Content-Type", "application/x-protobuf")
			_, _ = w.Write(reply)
		}))
		t.Cleanup(server.Close)
		log, logged := logtest.NewNullLogger()
		(&Builder{Log: log, Agents: transport.NewClient("", "", nil)}).warnOfIgnoredUlimits("/job", "gpu-1", server.URL)
		if want == "" {
			assert.Empty(t, logged.AllEntries())
		} else if assert.Len(t, logged.AllEntries(), 1) {
			assert.Contains(t, logged.LastEntry().Message, want)
		}
	}
}
