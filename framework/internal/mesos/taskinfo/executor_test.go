package taskinfo

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

func TestOnlyAFileWithTheDigestIsRun(t *testing.T) {
	const program = "#!/bin/sh\necho ran\n"
	digest, work := fmt.Sprintf("%x", sha256.Sum256([]byte(program))), filepath.Join(t.TempDir(), "a b")
	sandbox, kept := filepath.Join(work, "slaves/S/runs/R"), filepath.Join(work, "tfmesos", digest)
	run := func(script, dir, content string) string {
		require.NoError(t, os.MkdirAll(dir, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, ExecutorFile), []byte(content), 0o755))
		cmd := exec.Command("/bin/sh", "-c", script)
		cmd.Dir, cmd.Env = sandbox, []string{"PATH=/usr/bin:/bin", "MESOS_SANDBOX=" + sandbox}
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	assert.Equal(t, "ran\n", run(verifyScript(digest), sandbox, program))
	assert.Equal(t, "ran\n", run(findScript(digest), kept, program))
	assert.Equal(t, "tfmesos: this agent does not have the executor yet\n", run(findScript(digest), kept, program+" "))
	assert.Equal(t, WrongDigest+"\n", run(verifyScript(digest), sandbox, program+" "))
}

func preview(t *testing.T, launch msg.Launch) (*mesos.TaskInfo, string) {
	b := &Builder{User: "ml", GPUResource: "gpu_ids", Executor: func(map[string]string) (string, string) { return "http://s/x", "abc" }}
	task, message := b.Preview(t.Context(), launch)
	return task, message.ExecutorDigest
}

func TestAnInstalledExecutorIsNotFetched(t *testing.T) {
	contained := &job.Role{Cmd: "true", Container: &job.Container{Image: "tf"}}
	task, digest := preview(t, msg.Launch{Role: contained, Executor: "/var/a,b/tfmesos-executor"})
	assert.Empty(t, task.Executor.Command.URIs)
	assert.Contains(t, task.Executor.Container.Docker.Parameters,
		mesos.Parameter{Key: "mount", Value: `type=bind,"source=/var/a,b/tfmesos-executor",target=/sbin/docker-init,readonly`})
	assert.Empty(t, digest)

	task, digest = preview(t, msg.Launch{Role: &job.Role{User: "ada"}, Executor: "/usr/bin/tfmesos-executor"})
	assert.Equal(t, "/usr/bin/tfmesos-executor", task.Executor.Command.GetValue())
	assert.Equal(t, "abc", digest, "a newer package may replace it")

	task, _ = preview(t, msg.Launch{Role: &job.Role{User: "ada"}, Executor: "/home/ml/work/tfmesos-executor"})
	assert.Equal(t, verifyScript("abc"), task.Executor.Command.GetValue())
	assert.True(t, task.Executor.Command.URIs[0].GetCache())
}

func TestAPublishedPortIsHeldUntilTheContainerHasGone(t *testing.T) {
	hasPorts := func(resources []mesos.Resource) bool {
		for _, r := range resources {
			if r.Name == "ports" {
				return true
			}
		}
		return false
	}
	for _, network := range []*job.Network{nil, {Name: job.BridgeNetwork}} {
		task, _ := preview(t, msg.Launch{
			Role: &job.Role{Cmd: "true", Container: &job.Container{Image: "tf"}, Network: network, Ports: []job.Port{{}}},
			Used: placement.Resources{CPUs: 1000, Mem: 100_000, Ports: []placement.PortRange{{Begin: 31000, End: 31000}}},
		})
		assert.Equal(t, network != nil, hasPorts(task.Executor.Resources))
		assert.Equal(t, network == nil, hasPorts(task.Resources))
	}
}

func TestAPreviewHidesTheJobsVariablesAndLeavesItsLaunchAlone(t *testing.T) {
	b := &Builder{Executor: func(map[string]string) (string, string) { return "http://s/x", "abc" }}
	launch := msg.Launch{Role: &job.Role{Env: map[string]string{"KEY": "hunter2"}}, Env: map[string]string{"KEY": "hunter2", "HOST": "h"}}
	task, message := b.Preview(t.Context(), launch)
	assert.Empty(t, task.Data)
	assert.Equal(t, map[string]string{"KEY": Hidden, "HOST": "h"}, message.Env)
	assert.Equal(t, "hunter2", launch.Env["KEY"])
}
