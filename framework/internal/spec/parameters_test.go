package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// beside is an app with one Docker parameter, and more fields.
func beside(key, value, fields string) string { return "{" + fields + "," + parameter(key, value)[1:] }

func TestAParameterTakesEffectWhereTfmesosDoesDockersWork(t *testing.T) {
	role := func(file string) job.Role {
		result := accept(t, file)
		assert.Empty(t, result.Warnings, file)
		return result.Jobs[0].Roles[0]
	}
	withPort := job.Run{Spec: accept(t, parameter("env", "PORT=8888")).Jobs[0]}
	assert.Equal(t, "8888", job.Environment(&withPort, &job.Task{Role: job.DefaultRole}, &job.Attempt{Ports: []int{31000}})["PORT"])
	assert.Equal(t, 120, role(parameter("stop-timeout", "120")).KillGraceSeconds)
	assert.Equal(t, &job.Container{Image: "tf", ForcePull: true}, role(parameter("pull", "always")).Container)
	assert.Equal(t, &job.Container{Image: "tf"}, role(parameter("rm", "true")).Container)

	result, err := parseWith([]byte(beside("env", "A=own", `"env": {"B": "own"}`)),
		spec.Settings{Parameters: []job.Parameter{{Key: "env", Value: "A=usual"}, {Key: "env", Value: "B=usual"}, {Key: "env", Value: "HOST=usual"}}})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"A": "own", "B": "own", "HOST": "usual"}, result.Jobs[0].Roles[0].Env)
}

func TestAParameterThatLosesOrFailsIsPointedOut(t *testing.T) {
	const at = "container.docker.parameters[0]"
	warnedOnce(t, []mistake{
		{beside("env", "A=1", `"env": {"A": 2}`), at, `"env" gives "A" another value`},
		{beside("user", "1000", `"user": "nobody"`), "user", "the Docker parameter"},
		{beside("stop-timeout", "5", `"taskKillGracePeriodSeconds": 6`), at, "is given too"},
		{beside("shm-size", "1g", `"tfmesos": {"shmSize": "2g"}`), at, "size of shared memory too"},
		{beside("ipc", "host", `"tfmesos": {"shmSize": "2g"}`), "tfmesos.shmSize", `"ipc"`},
		{beside("ulimit", "nofile=5", `"tfmesos": {"ulimits": {"nofile": 6}}`), at, "that limit too"},
		{beside("net", "host", `"networks": [{"mode": "container/bridge"}]`), at, "network of the container's own"},
		{parameter("entrypoint", "/start"), at, `"cmd" takes`},
		{parameter("memory", "8g"), at, `"mem"`},
		{parameter("cpu-shares", "4096"), at, `"cpus"`},
		{parameter("health-cmd", "true"), at, `"healthChecks"`},
		{parameter("t", "true"), at, "no terminal"},
		{parameter("interactive", ""), at, "no input"},
		{parameter("attach", "stdout"), at, "both of the task's streams"},
		{parameter("pull", "never"), at, "is pulled if"},
	})
	refusedOnce(t, []mistake{
		{parameter("workdir", "$MESOS_SANDBOX"), at, "not a full path"},
		{parameter("stop-timeout", "1m"), at, "not a number of seconds"},
		{parameter("stop-signal", "SIGSAVE"), at, "not a signal"},
		{parameter("stop-signal", "65"), at, "not a signal"},
		{parameter("ip", "10.0.0.2"), at, "only on a named network"},
		{parameter("sysctl", "net.core.somaxconn=1024"), at, "host's network"},
		{app(`"container": {"docker": {"image": "tf", "parameters": [{"key": "tmpfs", "value": "/a"}]}, "volumes": [{"hostPath": "/b", "containerPath": "/a/"}]}`),
			at, "already mounted"},
	})
}

func TestTheGPUVariablesWhereverAJobSetsThem(t *testing.T) {
	const gpu = `"id": "a", "gpus": 1, "mem": 512, `
	const image = `"container": {"docker": {"image": "tf"}}, `
	warnedOnce(t, []mistake{
		{`{` + gpu + `"cmd": "CUDA_VISIBLE_DEVICES=0 python train.py"}`, "cmd", "another task's GPU"},
		{`{` + gpu + `"args": ["env", "CUDA_VISIBLE_DEVICES=", "train"]}`, "args", "runs on the CPU"},
		{`{` + gpu + image + `"cmd": "export CUDA_VISIBLE_DEVICES='2,3'; train"}`, "cmd", "numbered from 0"},
		{`{` + gpu + `"args": ["python", "-c", "os.environ['CUDA_VISIBLE_DEVICES'] = '1'"]}`, "args", "another task's GPU"},
		{`{"id": "a", ` + image + `"cmd": "CUDA_VISIBLE_DEVICES=0 train"}`, "cmd", "asks for none"},
		{`{` + gpu + `"cmd": "a", "env": {"CUDA_DEVICE_ORDER": "FASTEST_FIRST"}}`, "env.CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
		{`{` + gpu + image + `"env": {"NVIDIA_MIG_CONFIG_DEVICES": "all"}}`, "env.NVIDIA_MIG_CONFIG_DEVICES", "would add devices"},
	})
	assert.Empty(t, accept(t, `{`+gpu+`"cmd": "echo CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES"}`).Warnings)

	role := accept(t, `{`+gpu+image+`"env": {"NVIDIA_DRIVER_CAPABILITIES": "compute,video", "NVIDIA_API_KEY": "a"}}`).Jobs[0].Roles[0]
	assert.Equal(t, []job.Parameter{{Key: "env", Value: "NVIDIA_DRIVER_CAPABILITIES=compute,video"}}, role.Container.Parameters)
}

func TestAnImportKeepsWhatAWSGuarantees(t *testing.T) {
	const check = `"healthCheck": {"command": ["CMD", "false"], "retries": 2}`
	for file, want := range map[string]int{ecs(check): 0, ecs(check, `"tfmesos": {"restart": "always"}`): 2} {
		assert.Equal(t, want, accept(t, file).Jobs[0].Roles[0].HealthChecks[0].MaxFailures, "only a service replaces an unhealthy task")
	}
	for file, once := range map[string]bool{
		batch(``): true, ecs(``): true, batch(``, `"retryStrategy": {"attempts": 1}`): true,
		batch(``, `"retryStrategy": {"attempts": 2}`): false, ecs(``, `"tfmesos": {"retries": 1}`): false, ecs(``, `"tfmesos": {"restart": "always"}`): false,
	} {
		got := accept(t, file).Jobs[0]
		assert.Equal(t, []bool{once, once}, []bool{got.AtMostOnce, got.LostRetries == 0}, file)
	}
	assert.True(t, accept(t, multiNode).Jobs[0].DistinctHosts)
}
