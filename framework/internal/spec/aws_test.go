package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

const fullBatch = `{
  "jobDefinitionName": "Train_ResNet", "type": "container", "platformCapabilities": ["EC2"], "tags": {"Team": "vision"},
  "parameters": {"Epochs": "10"},
  "containerProperties": {
    "image": "tf:2", "command": ["train", "--epochs", "Ref::Epochs"], "user": "1000",
    "resourceRequirements": [{"type": "GPU", "value": "2"}, {"type": "VCPU", "value": "0.25"}, {"type": "MEMORY", "value": "4096"}],
    "environment": [{"name": "A", "value": "b"}, {"name": "EMPTY", "value": ""}],
    "volumes": [{"name": "data", "host": {"sourcePath": "/srv"}}, {"name": "tmp"}],
    "mountPoints": [{"sourceVolume": "data", "containerPath": "/data", "readOnly": true}, {"sourceVolume": "tmp", "containerPath": "/scratch"}],
    "ulimits": [{"name": "memlock", "softLimit": -1, "hardLimit": -1}], "readonlyRootFilesystem": true, "ephemeralStorage": {"sizeInGiB": 30},
    "linuxParameters": {"sharedMemorySize": 512, "initProcessEnabled": true, "tmpfs": [{"containerPath": "/tmp", "size": 64, "mountOptions": ["noexec"]}],
      "devices": [{"hostPath": "/dev/fuse", "permissions": ["READ", "WRITE"]}]}
  },
  "retryStrategy": {"attempts": 3}, "timeout": {"attemptDurationSeconds": 600}, "arrayProperties": {"size": 2}
}`

const fullECS = `{
  "family": "serve", "cpu": "2 vCPU", "memory": "4GB", "networkMode": "bridge", "ipcMode": "host", "tags": [{"key": "team", "value": "vision"}],
  "containerDefinitions": [{
    "name": "model", "image": "serving:1", "essential": true, "cpu": 0, "entryPoint": ["/bin/serve", "-v"], "command": ["--port", "8501"],
    "resourceRequirements": [{"type": "GPU", "value": "1"}], "workingDirectory": "/models", "stopTimeout": 5,
    "portMappings": [{"containerPort": 8501, "name": "rest"}, {"containerPort": 53, "hostPort": 31053, "protocol": "udp"}],
    "healthCheck": {"command": ["CMD", "probe", "it's up"], "retries": 2}, "dockerLabels": {"Owner": "ml"},
    "extraHosts": [{"hostname": "db", "ipAddress": "10.0.0.2"}], "linuxParameters": {"capabilities": {"drop": ["NET_RAW"]}}
  }]
}`

const multiNode = `{
  "jobDefinitionName": "mpi", "type": "multinode",
  "nodeProperties": {"numNodes": 6, "mainNode": 2, "nodeRangeProperties": [
    {"targetNodes": "4:", "container": {"memory": 2048, "command": ["serve"]}},
    {"targetNodes": "0:", "container": {"image": "tf", "vcpus": 2, "memory": 1024, "command": ["train"]}}
  ]}
}`

// batch is a valid definition with more fields in its container, and beside it.
func batch(inside string, beside ...string) string {
	return `{"jobDefinitionName": "a", "containerProperties": {"image": "tf", "memory": 1024, ` + inside + `}, ` + strings.Join(beside, ",") + `}`
}

func ecs(inside string, beside ...string) string {
	return `{"family": "a", "containerDefinitions": [{"image": "tf", "memory": 1024, ` + inside + `}], ` + strings.Join(beside, ",") + `}`
}

func mounting(paths ...string) string {
	var volumes, mounts string
	for i, path := range paths {
		volumes += fmt.Sprintf(`{"name": "v%d", "host": {"sourcePath": %q}},`, i, path)
		mounts += fmt.Sprintf(`{"sourceVolume": "v%d", "containerPath": "/m%[1]d"},`, i)
	}
	return `"volumes": [` + volumes + `], "mountPoints": [` + mounts + `]`
}

func TestDefinitionsGiveTheJobsThatTheyMean(t *testing.T) {
	const plain = `"id": "a", "mem": 1024, "taskKillGracePeriodSeconds": 30, "portDefinitions": [], "container": {"docker": {"image": "tf"}},
		"tfmesos": {"restart": "never"}`
	plainBatch := `{` + strings.Replace(plain, `"never"`, `"never", "batchVariables": true`, 1) + `}`
	for name, tc := range map[string]struct{ definition, means string }{
		"Batch": {fullBatch, `{"id": "train-resnet", "args": ["train", "--epochs", "10"], "user": "1000", "gpus": 2, "cpus": 0.25, "mem": 4096, "disk": 30720,
			"env": {"A": "b", "EMPTY": ""}, "labels": {"Team": "vision"}, "taskKillGracePeriodSeconds": 30, "portDefinitions": [],
			"container": {"volumes": [{"hostPath": "/srv", "containerPath": "/data", "mode": "RO"}], "docker": {"image": "tf:2", "parameters": [
				{"key": "device", "value": "/dev/fuse:/dev/fuse:rw"}, {"key": "tmpfs", "value": "/tmp:noexec,size=64m"},
				{"key": "read-only", "value": "true"}, {"key": "volume", "value": "/scratch"}]}},
			"tfmesos": {"shmSize": 512, "ulimits": {"memlock": -1}, "retries": 2, "lostRetries": 2, "attemptTimeout": "10m", "array": 2, "batchVariables": true}}`},
		"ECS": {fullECS, `{"id": "serve", "args": ["-v", "--port", "8501"], "cpus": 2, "mem": 4096, "gpus": 1, "labels": {"team": "vision"},
			"taskKillGracePeriodSeconds": 5, "networks": [{"mode": "container/bridge"}],
			"healthChecks": [{"protocol": "COMMAND", "command": {"value": "probe 'it'\\''s up'"},
				"gracePeriodSeconds": 0, "delaySeconds": 30, "intervalSeconds": 30, "timeoutSeconds": 5, "maxConsecutiveFailures": -1}], "tfmesos": {"restart": "never"},
			"container": {"portMappings": [{"containerPort": 8501, "hostPort": 0, "name": "rest"}, {"containerPort": 53, "hostPort": 31053, "protocol": "udp"}],
				"docker": {"image": "serving:1", "parameters": [{"key": "cap-drop", "value": "NET_RAW"}, {"key": "ipc", "value": "host"},
				{"key": "entrypoint", "value": "/bin/serve"}, {"key": "workdir", "value": "/models"}, {"key": "add-host", "value": "db:10.0.0.2"},
				{"key": "label", "value": "Owner=ml"}]}}}`},
		"multi-node": {multiNode, `{"id": "mpi", "args": ["train"], "cpus": 2, "mem": 1024, "taskKillGracePeriodSeconds": 30, "portDefinitions": [],
			"container": {"docker": {"image": "tf"}}, "tfmesos": {"batchVariables": true, "restart": "never", "distinctHosts": true, "roles": {
				"worker": {"instances": 2}, "chief": {}, "nodes-3-3": {}, "nodes-4-5": {"instances": 2, "mem": 2048, "args": ["serve"]}}}}`},
		"a line of shell":  {ecs(`"entryPoint": ["sh", "-c"], "command": ["a && b"], "cpu": 512`), `{` + plain + `, "cmd": "a && b", "cpus": 0.5}`},
		"the host's ports": {ecs(`"portMappings": [{"containerPort": 80}]`, `"networkMode": "host"`), `{` + strings.Replace(plain, "[]", `[{"port": 80}]`, 1) + `, "requirePorts": true}`},
		"TCP and UDP": {ecs(`"portMappings": [{"containerPort": 53}, {"containerPort": 53, "protocol": "udp"}]`, `"networkMode": "host"`),
			`{` + strings.Replace(plain, "[]", `[{"port": 53}]`, 1) + `, "requirePorts": true}`},
		"TCP and UDP on the bridge": {
			ecs(`"portMappings": [{"containerPort": 53, "hostPort": 54, "protocol": "udp"}, {"containerPort": 53, "hostPort": 54, "protocol": "tcp"}]`),
			`{"networks": [{"mode": "container/bridge"}], ` + strings.Replace(plain, `{"docker"`,
				`{"portMappings": [{"containerPort": 53, "hostPort": 54, "protocol": "udp,tcp"}], "docker"`, 1) + `}`},
		"no entry point": {ecs(`"entryPoint": [""], "command": ["run"]`),
			`{"args": ["run"], ` + strings.Replace(plain, `"tf"`, `"tf", "parameters": [{"key": "entrypoint", "value": ""}]`, 1) + `}`},
		"tfmesos's own key": {batch(``, `"retryStrategy": {"attempts": 1}`, `"tfmesos": {"lostRetries": 5}`), strings.Replace(plainBatch, `"restart": "never", `, "", 1)},
		"capitals":          {`{"JobDefinitionName": "a", "ContainerProperties": {"Image": "tf", "ResourceRequirements": [{"Type": "MEMORY", "Value": 1024}]}}`, plainBatch},
		"ecsProperties":     {`{"jobDefinitionName": "a", "ecsProperties": {"taskProperties": [{"containers": [{"name": "b", "image": "tf", "memory": 1024}]}]}}`, plainBatch},
		"a bare container":  {`{"image": "tf", "vcpus": 1, "memory": 1024}`, strings.Replace(plainBatch, `"a"`, `"job", "cpus": 1`, 1)},
		"bare containers":   {`[{"name": "a", "image": "tf", "memory": 1024}]`, `{` + plain + `}`},
		"describe-job-definitions": {`{"jobDefinitions": [` + batch(`"volumes": [], "secrets": [], "command": []`,
			`"revision": 3, "status": "ACTIVE", "jobDefinitionArn": "arn:a", "containerOrchestrationType": "ECS", "parameters": {}, "tags": {}`) + `]}`, plainBatch},
		"describe-task-definition": {`{"tags": [], "taskDefinition": ` + ecs(`"links": null, "volumesFrom": [], "healthCheck": null, "interactive": false`,
			`"revision": 1, "compatibilities": ["EC2"], "requiresAttributes": [{"name": "a"}], "cpu": null`) + `}`, `{` + plain + `}`},
	} {
		t.Run(name, func(t *testing.T) {
			got, want := accept(t, tc.definition), accept(t, tc.means)
			got.Jobs[0].Template = want.Jobs[0].Template // what it means has the parameters filled in
			assert.Equal(t, want.Jobs, got.Jobs)
			assert.Len(t, got.Warnings, len(want.Warnings))
			checkOutcome(t, []byte(tc.definition))
		})
	}
}

func TestTheOldGPUTrick(t *testing.T) {
	const privileged = `"privileged": true, `
	named := func(name, file string) string { return strings.Replace(file, `"a"`, `"`+name+`"`, 1) }
	for name, tc := range map[string]struct {
		file   string
		gpus   int
		mounts int
		note   string
	}{
		"nvidia-docker's volume": {batch(privileged + mounting("/var/lib/nvidia-docker/volumes/nvidia_driver/latest", "/data")), 1, 1, "asks for 1 of its own"},
		"the host's folders":     {batch(privileged + mounting("/usr", "/lib/", "/home/ada")), 1, 1, "asks for 1 of its own"},
		"only a GPU image":       {strings.Replace(batch(privileged), `"tf"`, `"team/tf-gpu:1"`, 1), 1, 0, "asks for 1 of its own"},
		"only a GPU name":        {named("train_GPU", batch(privileged)), 1, 0, "asks for 1 of its own"},
		"NVIDIA's runtime":       {ecs(`"environment": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]`), 1, 0, "asks for 1 of its own"},
		"devices": {batch(`"linuxParameters": {"devices": [{"hostPath": "/dev/nvidiactl"}, {"hostPath": "/dev/nvidia0"}, {"hostPath": "/dev/nvidia1"}]}`),
			2, 0, "asks for 2 of its own"},
		"with a request":     {batch(privileged + `"resourceRequirements": [{"type": "GPU", "value": "4"}], ` + mounting("/usr/local/nvidia")), 4, 0, "that resourceRequirements asks for"},
		"a job for CPUs":     {named("train-cpu", batch(privileged+mounting("/usr", "/lib"))), 0, 0, "named for CPUs"},
		"no privileges":      {batch(mounting("/usr", "/data/nvidia-papers")), 0, 2, ""},
		"a GPU image unused": {strings.Replace(batch(``), `"tf"`, `"nvidia/cuda"`, 1), 0, 0, `add {"type": "GPU", "value": "1"} to resourceRequirements`},
	} {
		t.Run(name, func(t *testing.T) {
			result := accept(t, tc.file)
			role, notes := result.Jobs[0].Roles[0], strings.Join(result.Warnings, "\n")
			assert.Equal(t, tc.gpus, role.GPUs)
			assert.Len(t, role.Container.Volumes, tc.mounts)
			assert.Empty(t, role.Container.Parameters)
			assert.Contains(t, notes, tc.note)
			assert.Equal(t, tc.note == "", notes == "")
			converted, _, err := spec.Submission{Data: []byte(tc.file)}.Convert()
			require.NoError(t, err)
			assert.NotContains(t, string(converted), "privileged")
		})
	}
}

func TestBatchParameters(t *testing.T) {
	file := batch(`"command": ["Ref::in-file", "Ref::codec", "--to=Ref::codec", "Ref::HOST"]`, `"parameters": {"codec": "{in_file} $(x)", "HOST": ""}`)
	problems := refuse(t, file)
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0].String(), "containerProperties.command: the parameter in_file has no value; give one with --set in_file=VALUE")

	converted, _, err := spec.Submission{Data: []byte(file)}.Convert()
	require.NoError(t, err)
	for _, data := range []string{file, string(converted)} {
		parse := func(flags sweep.Flags) spec.Result {
			result, err := spec.Submission{Data: []byte(data), Flags: flags}.Parse()
			require.NoError(t, err)
			return result
		}
		assert.Equal(t, []string{"a b", "{in_file} $(x)", "--to={in_file} $(x)", ""}, parse(sweep.Flags{Set: []string{"in_file=a b"}}).Jobs[0].Roles[0].Args)
		assert.Equal(t, []string{"a", "ogg", "--to=ogg", "h"}, parse(sweep.Flags{Set: []string{"in_file=a", "codec=ogg", "MY_HOST=h"}}).Jobs[0].Roles[0].Args)

		swept := parse(sweep.Flags{File: &sweep.File{Data: []byte(`[{"in_file": 1, "codec": "ogg"}, {"in_file": 2}]`)}}).Jobs[0]
		assert.Equal(t, []string{"{in_file}", "{codec}", "--to={codec}", ""}, swept.Roles[0].Args)
		assert.Equal(t, "[[{in_file 1} {codec ogg}] [{in_file 2} {codec {in_file} $(x)}]]", fmt.Sprint(swept.Sweep.Sets))
	}
}

func TestAMisspeltParameterIsPointedOut(t *testing.T) {
	warnings := func(set ...string) []string {
		file := batch(`"command": ["Ref::epochs", "Ref::lr1", "Ref::lr2"]`, `"parameters": {"epochs": "10", "lr1": "1", "lr2": "2"}`)
		result, err := spec.Submission{Data: []byte(file), Flags: sweep.Flags{Set: set}}.Parse()
		require.NoError(t, err)
		return result.Warnings
	}
	assert.Empty(t, warnings("lr1=3", "SEED=1"))
	assert.Empty(t, warnings("epochs=3", "EPOCHS=3"))
	for _, typo := range []string{"epoch=3", "EPOCHS=3"} {
		assert.Regexp(t, `parameters.epochs: keeps this value.*did you mean epochs\?`, warnings(typo))
	}
}

func TestOneResourceOfATemplateIsRecognised(t *testing.T) {
	assert.Contains(t, refuse(t, `{"Type": "AWS::Batch::JobDefinition", "Properties": {"Type": "container"}}`)[0].Message, "CloudFormation")
}

func TestAnArrayMultipliesASweepAndGivesWayToTheFlag(t *testing.T) {
	assert.Len(t, accept(t, extended(`"array": 3, "sweep": {"A": [1, 2]}`)).Jobs[0].Sweep.Sets, 6)
	result, err := spec.Submission{Data: []byte(fullBatch), Flags: sweep.Flags{Array: 5}}.Parse()
	require.NoError(t, err)
	assert.Len(t, result.Jobs[0].Sweep.Sets, 5)
}

func TestBatchRetryRules(t *testing.T) {
	const otherwiseExit = `{"onReason": "*", "action": "exit"}`
	for rules, want := range map[string]string{
		``: `"retries": 3, "lostRetries": 3`,
		`{"onStatusReason": "Host EC2*", "action": "RETRY"}, ` + otherwiseExit: `"lostRetries": 3`,
		`{"onReason": "OutOfMemory*", "action": "RETRY"}, ` + otherwiseExit:    `"retries": 3, "retryOn": [137], "lostRetries": 0`,
		`{"onExitCode": "25*", "action": "RETRY"}, ` + otherwiseExit:           `"retries": 3, "retryOn": [25, "250-255"], "lostRetries": 0`,
		`{"onExitCode": 2, "action": "EXIT"}`:                                  `"retries": 3, "retryOn": [1, "3-255"], "lostRetries": 3`,
	} {
		got := accept(t, batch(``, `"retryStrategy": {"attempts": 4, "evaluateOnExit": [`+rules+`]}`))
		assert.Equal(t, accept(t, batch(``, `"tfmesos": {`+want+`}`)), got, rules)
	}
	assert.Equal(t, []int{1, 2, 3, 75}, accept(t, extended(`"retries": 1, "retryOn": [75.0, "1 - 3", 2]`)).Jobs[0].RetryOn)
}

func TestAWSSecretsNameTheClusters(t *testing.T) {
	for from, source := range map[string]string{
		"/vision/token": "vision/token",
		"arn:aws:ssm:us-east-1:000000000000:parameter/vision/token":              "vision/token",
		"arn:aws:secretsmanager:us-east-1:000000000000:secret:db-AbCdEf:login::": "db-AbCdEf/login",
	} {
		result := accept(t, ecs(`"secrets": [{"name": "TOKEN", "valueFrom": "`+from+`"}]`))
		assert.Equal(t, []job.Secret{{Variable: "TOKEN", Source: source}}, result.Jobs[0].Roles[0].Secrets)
		require.Len(t, result.Warnings, 1)
		assert.Contains(t, result.Warnings[0], `own secret "`+source+`"`)
	}
}

func TestOnlyTheLatestActiveRevisionRuns(t *testing.T) {
	revision := func(n int, status string) string {
		return batch(fmt.Sprintf(`"vcpus": %d`, n), fmt.Sprintf(`"revision": %d, "status": %q`, n, status)) + ",\n"
	}
	result := accept(t, `{"jobDefinitions": [`+revision(1, "ACTIVE")+revision(9, "INACTIVE")+revision(4, "ACTIVE")+revision(2, "ACTIVE")+multiNode+`]}`)
	require.Len(t, result.Jobs, 2)
	assert.Equal(t, 4.0, result.Jobs[0].Roles[0].CPUs)
	assert.Len(t, result.Warnings, 3)
}

// Each message must name the field as its author wrote it.
func TestMessagesAboutDefinitions(t *testing.T) {
	const inBatch, inECS = "containerProperties.", "containerDefinitions[0]."
	nodes := func(fields string) string { return `{"nodeProperties": {` + fields + `}}` }
	const node = `"container": {"image": "tf", "memory": 9}`
	for _, tc := range []struct{ file, field, says string }{
		{batch(`"resourceRequirements": [{"type": "GPU", "value": "0.5"}]`), inBatch + "resourceRequirements[0].value", "whole number"},
		{batch(`"resourceRequirements": [{"type": "GPUS", "value": "1"}]`), inBatch + "resourceRequirements[0].type", `did you mean "GPU"`},
		{batch(`"resourceRequirements": [{"type": "GPU", "value": ""}]`), inBatch + "resourceRequirements[0].value", "required"},
		{batch(`"resourceRequirements": [{"type": "GPU", "value": 1}, {"type": "gpu", "value": 2}]`), inBatch + "resourceRequirements[1]", "given twice"},
		{batch(`"environment": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]`), inBatch + "environment[1]", "given twice"},
		{batch(`"Memory": 1`), inBatch + "memory", "given twice"},
		{batch(`"vcpus": "many"`), inBatch + "vcpus", "must be a number"},
		{batch(`"command": "python a.py"`), inBatch + "command", "must be a list"},
		{batch(mounting("~/data")), inBatch + "volumes[0].host.sourcePath", "in full"},
		{batch(strings.Replace(mounting("/a"), `"sourceVolume": "v0"`, `"sourceVolume": "V0"`, 1)), inBatch + "mountPoints[0].sourceVolume", `did you mean "v0"`},
		{batch(`"volumes": [{"name": "a", "efsVolumeConfiguration": {"fileSystemId": "fs-1"}}]`), inBatch + "volumes[0].efsVolumeConfiguration", "without its data"},
		{batch(`"secrets": [{"name": "A", "valueFrom": "../a"}]`), inBatch + "secrets[0].valueFrom", "not a secret's name"},
		{batch(`"ulimits": [{"name": "nofile", "softLimit": 2, "hardLimit": 1}]`), inBatch + "ulimits[0]", "above the hard one"},
		{batch(``, `"arrayProperties": {"size": 10001}`), "arrayProperties.size", "at most 10000"},
		{batch(``, `"retryStrategy": {"attempts": 0}`), "retryStrategy.attempts", "at least 1"},
		{batch(``, `"type": "multinode"`), "nodeProperties", "required"},
		{batch(``, `"tfmesos": {"retries": 1, "retryOn": [0]}`), "tfmesos.retryOn[0]", "not an exit code"},
		{`{"jobDefinitionName": "a", "containerProperties": {"memory": 9}}`, inBatch + "image", "or with --image"},
		{`{"jobDefinitionName": "a", "containerProperties": {"image": "<account>/tf", "memory": 9}}`, inBatch + "image", "placeholder"},
		{`{"jobDefinitionName": "a", "containerProperties": {"image": "tf", "mem": 9}}`, inBatch + "memory", `did you mean "memory"`},
		{`{"jobDefinitionName": "a", "containerPropertys": {"image": "tf"}}`, "containerProperties", "did you mean"},
		{`{"jobDefinitionName": "a", "eksProperties": {"podProperties": {"hostNetwork": true}}}`, "eksProperties", "not supported"},
		{`{"jobName": "a", "jobQueue": "q", "jobDefinition": "a:1"}`, "", "submit the definition itself"},
		{`{"jobDefinitions": []}`, "jobDefinitions", "has no definition"},
		{`[` + batch(``) + `, ` + app(``) + `]`, "[1]", "a file of its own"},
		{nodes(`"numNodes": 3, "nodeRangeProperties": [{"targetNodes": "0:1", ` + node + `}]`), "nodeProperties.nodeRangeProperties", "node 2"},
		{nodes(`"numNodes": 3, "nodeRangeProperties": [{"targetNodes": "0-2", ` + node + `}]`), "nodeProperties.nodeRangeProperties[0].targetNodes", "not a range"},
		{nodes(`"numNodes": 3, "mainNode": 3, "nodeRangeProperties": [{"targetNodes": ":", ` + node + `}]`), "nodeProperties.mainNode", "at most 2"},
		{nodes(`"numNodes": 3, "mainNode": 1, "nodeRangeProperties": [{"targetNodes": ":", "container": {"image": "tf", "memory": 9, "command": [` +
			strings.Repeat("1,", 20_000) + `]}}]`), "nodeProperties", "more than 50000 values"},
		{"[" + strings.Repeat(batch(``)+",", 1001) + "]", "", "may have 1000"},
		{`{"containerDefinitions": [{"image": "a"}, {"image": "b"}]}`, "containerDefinitions", "2 containers"},
		{`{"family": "a", "containerDefinitions": []}`, "containerDefinitions", "required"},
		{ecs(`"links": ["db"]`), inECS + "links", "another container"},
		{ecs(`"environmentFiles": [{"type": "s3", "value": "arn:a"}]`), inECS + "environmentFiles", "without their variables"},
		{ecs(`"healthCheck": {"command": ["curl"]}`), inECS + "healthCheck.command", "CMD-SHELL"},
		{ecs(``, `"cpu": "2 cores"`), "cpu", `"2 vCPU"`},
		{ecs(``, `"networkMode": "none"`), "networkMode", "needs a network"},
		{ecs(``, `"pidMode": "host"`), "pidMode", "process namespace"},
		{ecs(``, `"runtimePlatform": {"operatingSystemFamily": "WINDOWS_SERVER_2022_CORE"}`), "runtimePlatform.operatingSystemFamily", "only Linux"},
	} {
		t.Run("refused "+tc.field+" "+tc.says, func(t *testing.T) {
			problems := refuse(t, tc.file)
			require.Len(t, problems, 1)
			assert.Equal(t, tc.field, problems[0].Field)
			assert.Contains(t, problems[0].String(), tc.says)
			assert.NotEmpty(t, problems[0].Fix)
		})
	}
	for _, tc := range []struct{ file, field, says string }{
		{strings.Replace(batch(``), `"a"`, `"${NAME}"`, 1), "jobDefinitionName", "the job's id is /name"},
		{batch(`"jobRoleArn": "arn:a"`), inBatch + "jobRoleArn", "no AWS credentials"},
		{batch(`"resourceRequirements": [{"type": "MEMORY", "value": "2048"}]`), inBatch + "memory", "another amount"},
		{batch(`"volumes": [{"name": "a"}]`), inBatch + "volumes[0]", "no entry of mountPoints"},
		{batch(`"command": ["a Ref::b"]`), inBatch + "command", "stays as it is"},
		{batch(`"environment": [{"name": "CUDA_VISIBLE_DEVICES", "value": "0"}]`), inBatch + "environment[0]", "resourceRequirements says how many"},
		{batch(``, `"parameters": {"a": "b"}`), "parameters.a", `"Ref::a"`},
		{batch(``, `"platformCapabilities": ["FARGATE"]`), "platformCapabilities", "this cluster's machines"},
		{batch(``, `"retryStrategy": {"attempts": 2, "evaluateOnExit": [{"onReason": "CannotPull*", "action": "EXIT"}]}`), "retryStrategy.evaluateOnExit[0]", "decides none"},
		{ecs(`"memoryReservation": 512`), inECS + "memoryReservation", "all 1024 MiB"},
		{ecs(`"logConfiguration": {"logDriver": "awslogs"}`), inECS + "logConfiguration", "tfmesos logs"},
		{extended(`"parameters": {"A": 1}`), "tfmesos.parameters.A", "no {A}"},
		{extended(`"retryOn": [1]`), "tfmesos.retryOn", `no "retries"`},
	} {
		t.Run("warned "+tc.field+" "+tc.says, func(t *testing.T) {
			warnings := accept(t, tc.file).Warnings
			require.Len(t, warnings, 1)
			assert.True(t, strings.HasPrefix(warnings[0], "job.json:1: "+tc.field+": "), warnings[0])
			assert.Contains(t, warnings[0], tc.says)
		})
	}
	assert.Equal(t, 6, refuse(t, strings.Replace(fullBatch, `"2"`, `"0.5"`, 1))[0].Line)
}

func FuzzAWS(f *testing.F) {
	for _, seed := range []string{
		fullBatch, fullECS, multiNode, batch(`"privileged": true, ` + mounting("/usr")), `{"jobDefinitions": [` + batch(``, `"revision": 1`) + `]}`,
		batch(`"command": ["Ref::a-b", "{c}Ref::c"]`, `"parameters": {"a-b": 1, "c": 2}, "retryStrategy": {"attempts": 2, "evaluateOnExit": [{"onExitCode": "1*", "action": "EXIT"}]}`),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkOutcome(t, data) })
}
