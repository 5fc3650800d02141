package spec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWarnings(t *testing.T) {
	const firstParameter = "container.docker.parameters[0]"
	for _, tc := range []struct{ file, field, says string }{
		{app(`"constraints": [["Hostname", "UNIQUE"]]`), "constraints[0][0]", `did you mean "hostname"?`},

		{`{"id": "a", "cmd": "python\u00a0train.py"}`, "cmd", "no-break space"},
		{app(`"gpus": null`), "gpus", "gets no GPU"},
		{app(`"instances": 0`), "instances", "runs nothing"},
		{app(`"gpus": 1`), "mem", "the default of 128 MiB is too little"},
		{app(`"gpus": 1, "mem": 8`), "mem", "8 MiB is too little"},
		{app(`"container": {"docker": {"image": "nvidia/cuda:12.4.1-base"}}`), "gpus", "will see none"},
		{app(`"gpus": 0, "container": {"docker": {"image": "tensorflow/tensorflow:latest-gpu"}}`), "gpus", "will see none"},
		{app(`"env": {"CUDA_VISIBLE_DEVICES": "0"}`), "env.CUDA_VISIBLE_DEVICES", "tfmesos sets"},

		{parameter("env", "NV_GPU"), firstParameter, "tfmesos sets NV_GPU"},
		{parameter("gpus", "all"), firstParameter, "tfmesos chooses"},
		{parameter("runtime", "nvidia"), firstParameter, "tfmesos chooses"},
		{parameter("privileged", "true"), firstParameter, "unprivileged"},
		{parameter("device", "/dev/nvidia0"), firstParameter, "not reserved"},
		{parameter("p", "80:80"), firstParameter, "portMappings"},
		{docker(`"privileged": true`), "container.docker.privileged", "unprivileged"},
		{docker(`"pullConfig": {"secret": "s"}`), "container.docker.pullConfig", `"registries"`},
		{app(`"container": {"docker": {"image": "team/TF"}}`), "container.docker.image", "has capitals"},
		{parameter("shm-size", "2048"), firstParameter, `for MiB write "2048m"`},
		{app(`"tfmesos": {"shmSize": "1g"}`), "tfmesos.shmSize", "without an image"},
		{app(`"tfmesos": {"ngc": true}`), "tfmesos.ngc", "without an image"},
		{app(`"container": {"docker": {"image": "tf"}, "linuxInfo": {"ipcInfo": {"mode": "SHARE_PARENT"}}}`), "container.linuxInfo.ipcInfo.mode", "of its own"},
		{app(`"container": {"docker": {"image": "tf"}, "linuxInfo": {"seccomp": {"unconfined": true}}}`), "container.linuxInfo.seccomp", "default profile"},
		{app(`"container": {"type": "MESOS", "volumes": [{"hostPath": "/a", "containerPath": "/a"}]}`), "container.volumes[0]", "as it is"},

		{docker(`"portMappings": [{"containerPort": 80, "hostPort": 8080}]`), "container.docker.portMappings", "$PORT0"},
		{app(`"networks": [{"name": "dcos"}]`), "networks[0]", "host network"},
		{app(`"ipAddress": {"networkName": "dcos"}`), "ipAddress", "host network"},

		{app(`"role": "ml"`), "role", "scheduler was started with"},
		{app(`"backoffSeconds": 5`), "backoffSeconds", "runs once"},
		{app(`"upgradeStrategy": {"maximumOverCapacity": 0}`), "upgradeStrategy", "only a service"},
		{app(`"unreachableStrategy": "disabled"`), "unreachableStrategy", "lostRetries"},
		{extended(`"restart": "never", "retries": 3`), "tfmesos.retries", `"never"`},
		{app(`"backoffSeconds": 600, "tfmesos": {"retries": 1}`), "backoffSeconds", "caps every wait"},
		{extended(`"roles": {"master": {}}`), "tfmesos.roles.master", "tf.distribute refuses"},
		{extended(`"roles": {"workers": {}}`), "tfmesos.roles.workers", `did you mean "worker"?`},
		{extended(`"success": "chief"`), "tfmesos.success", "without roles"},
		{app(`"env": {"TF_CONFIG": "{}"}, "tfmesos": {"roles": {"chief": {}, "worker": {}}}`), "env.TF_CONFIG", "remove this one"},
		{app(`"constraints": [["hostname", "UNIQUE"]], "tfmesos": {"array": 2}`), "constraints", "may share a host"},
		{extended(`"maxParallel": 2`), "tfmesos.maxParallel", "no sweep"},
		{extended(`"sweep": [{"A": 1, "B": 2}, {"B": 2, "A": 1}]`), "tfmesos.sweep", "more than once"},
	} {
		t.Run(tc.field+" "+tc.says, func(t *testing.T) {
			warnings := accept(t, tc.file).Warnings
			require.Len(t, warnings, 1)
			assert.True(t, strings.HasPrefix(warnings[0], "job.json:1: "+tc.field+": "), warnings[0])
			assert.Contains(t, warnings[0], tc.says)
		})
	}
}

func TestNoWarning(t *testing.T) {
	for name, file := range map[string]string{
		"empty values": app(`"healthChecks": [], "dependencies": null, "secrets": {}, "executor": "", "container": {}, "args": [],
			"ipAddress": {"groups": []}, "whatever": null, "tfmesos": {"roles": {}, "sweep": null}`),
		"values that ask for nothing": app(`"tty": false, "acceptedResourceRoles": ["*"], "networks": [{"mode": "host"}],
			"tfmesos": {"restart": "never", "retries": 0, "priority": 0.0}`),
		"Docker's defaults": docker(`"privileged": false, "network": "HOST", "portMappings": [], "parameters": [{"key": "restart", "value": "no"}]`),
		"a server's reply": `{"app": ` + app(`"backoffSeconds": 1, "backoffFactor": 1.15, "maxLaunchDelaySeconds": 3600,
			"killSelection": "YOUNGEST_FIRST", "upgradeStrategy": {"minimumHealthCapacity": 1.0, "maximumOverCapacity": 1},
			"unreachableStrategy": {"inactiveAfterSeconds": 0, "expungeAfterSeconds": 0}, "role": "slave_public",
			"version": "2020-01-01T00:00:00.000Z", "versionInfo": {"lastScalingAt": "2020-01-01T00:00:00.000Z"},
			"tasksRunning": 1, "tasksStaged": 0, "tasks": [{"id": "a.1"}], "deployments": [{"id": "d"}]`) + `}`,
		"notes":                  app(`"$schema": "job.schema.json", "_comment": "nightly"`),
		"GPUs under Docker":      app(`"gpus": 1, "mem": 512, "container": {"type": "DOCKER", "docker": {"image": "nvidia/cuda"}}`),
		"MESOS with an image":    app(`"container": {"type": "MESOS", "docker": {"image": "tf"}}`),
		"another device":         parameter("device", "/dev/fuse"),
		"another runtime":        parameter("runtime", "runc"),
		"a mount over /mnt":      volume("/mnt", "/mnt"),
		"cuda within a word":     app(`"container": {"docker": {"image": "barracuda"}}`),
		"gpu in a registry name": app(`"container": {"docker": {"image": "gpu-1.example.com:5000/tf:no-gpu"}}`),
	} {
		t.Run(name, func(t *testing.T) { assert.Empty(t, accept(t, file).Warnings) })
	}
}
