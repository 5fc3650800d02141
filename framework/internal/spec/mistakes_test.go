package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

type mistake struct{ file, field, says string }

// refusedOnce checks that each file gets one message.
func refusedOnce(t *testing.T, mistakes []mistake) {
	t.Helper()
	for _, m := range mistakes {
		t.Run(m.field+" "+m.says, func(t *testing.T) {
			problems := refuse(t, m.file)
			require.Len(t, problems, 1)
			assert.Equal(t, m.field, problems[0].Field)
			assert.Contains(t, problems[0].String(), m.says)
		})
	}
}

func warnedOnce(t *testing.T, mistakes []mistake) {
	t.Helper()
	for _, m := range mistakes {
		t.Run(m.field+" "+m.says, func(t *testing.T) {
			warnings := accept(t, m.file).Warnings
			require.Len(t, warnings, 1)
			assert.Contains(t, warnings[0], ":1: "+m.field+": ")
			assert.Contains(t, warnings[0], m.says)
		})
	}
}

func TestAnUnknownOrMisplacedKeyIsRefusedWithTheRightOne(t *testing.T) {
	refusedOnce(t, []mistake{
		{app(`"gpu": 2`), "gpu", `did you mean "gpus"?`},
		{app(`"GPUs": 2`), "GPUs", `did you mean "gpus"?`},
		{app(`"gups": 2`), "gups", `did you mean "gpus"?`},
		{app(`"health_checks": [{"path": "/"}]`), "health_checks", `did you mean "healthChecks"?`},
		{app(`"volumes": [{"hostPath": "/a"}]`), "volumes", `did you mean "container.volumes"?`},
		{app(`"tfmesos": {"chek": "off"}`), "tfmesos.chek", `did you mean "check"?`},
		{app(`"fetch": [{"uri": "a", "extact": false}]`), "fetch[0].extact", `did you mean "extract"?`},
		{docker(`"gpus": 1`), "container.docker.gpus", `beside "id"`},
		{extended(`"roles": {"worker": {"gpu": 1}}`), "tfmesos.roles.worker.gpu", `did you mean "gpus"?`},
		{extended(`"roles": {"worker": {"retries": 1}}`), "tfmesos.roles.worker.retries", "the whole job"},
		{app(`"roles": {"worker": {"instances": 2}}`), "roles", `did you mean "tfmesos.roles"?`},
		{app(`"roles": {"chief": {}, "worker": {}}`), "roles", `did you mean "tfmesos.roles"?`},
		{extended(`"role": {"chief": {}}`), "tfmesos.role", `did you mean "roles"?`},
		{app(`"gpu": ""`), "gpu", `did you mean "gpus"?`},
		{app(`"num-gpu": 1`), "num-gpu", `did you mean "gpus"?`},
		{app(`"sweep": {"LR": [1, 2]}`), "sweep", `did you mean "tfmesos.sweep"?`},
		{app(`"image": "tf"`), "image", `did you mean "container.docker.image"?`},
		{app(`"dependency": ["/b"]`), "dependency", `did you mean "dependencies"?`},
		{app(`"lost_retries": 0`), "lost_retries", `did you mean "tfmesos.lostRetries"?`},
		{app(`"check": "enforce"`), "check", `did you mean "tfmesos.check"?`},
		{app(`"role": {"worker": {}}`), "role", `did you mean "tfmesos.roles"?`},
		{app(`"tasks": 4`), "tasks", `did you mean "instances"?`},
		{app(`"remarks": "a"`), "remarks", `start its name with "x-"`},
		{app(`"env": {"A": {"secret": "s", "value": "b"}}, "secrets": {"s": {"source": "s"}}`), "env.A.value", "unknown key"},
		{extended(`"constraints": [["hostname", "UNIQUE"]]`), "tfmesos.constraints", `beside "id"`},
		{extended(`"helper": true`), "tfmesos.helper", "roles.NAME.helper"},
		{docker(`"requirePorts": true`), "container.docker.requirePorts", `beside "id"`},
		{volumes(`{"hostPath": "/a", "containerPath": "/b", "readOnly": true}`), "container.volumes[0].readOnly", `did you mean "mode"?`},
		{`{"id": "g", "gpus": 1, "apps": [` + app(``) + `]}`, "gpus", "each of the group's apps"},
		{batch(`"vcpu": 2`), "containerProperties.vcpu", `did you mean "vcpus"`},
		{batch(`"gpus": 2`), "containerProperties.gpus", `did you mean "resourceRequirements"`},
	})
}

func TestEveryKeyOfTfmesosIsFoundFromTheTopOfAnApp(t *testing.T) {
	for _, f := range appFields(t, "never") {
		key, under := strings.CutPrefix(f.path, "tfmesos.")
		if under && !strings.Contains(key, ".") && key != "parameters" && key != "after" { // Docker's too, and other systems' word for dependencies
			assert.Contains(t, refuse(t, app(`"`+key+`": 1`))[0].Fix, `"`+f.path+`"`)
		}
	}
}

func TestAMisplacedKeyThatCouldChangeNothingOnlyWarns(t *testing.T) {
	warnedOnce(t, []mistake{
		{app(`"volumes": [{"hostPath": "/opt/nvidia", "containerPath": "/usr/local/nvidia"}]`), "volumes", "their driver"},
		{docker(`"network": "BRIDGE", "requirePorts": true`), "container.docker.requirePorts", "always gets the hostPort"},
	})
}

func TestAnEmptyValueDoesNotStandForADefault(t *testing.T) {
	const image, scratch = "container.docker.image", `"mountPoints": [{"sourceVolume": "v", "containerPath": "/a"}], "volumes": [{"name": "v", `
	refusedOnce(t, []mistake{
		{extended(`"roles": [{}]`), "tfmesos.roles", "must be an object"},
		{extended(`"roles": {"worker": {}, "chief": null}`), "tfmesos.roles.chief", "write {}"},
		{extended(`"roles": {"worker": {"env": []}}`), "tfmesos.roles.worker.env", "must be an object"},
		{app(`"container": {"type": "MESOS", "docker": {"image": ""}}`), image, "needs an image"},
		{app(`"container": {"docker": {"image": ""}}`), image, "needs an image"},
		{app(`"container": {"type": "MESOS", "docker": {"image": null}}`), image, "needs an image"},
		{app(`"container": {"docker": {"image": null}}`), image, "needs an image"},
		{`{"id": "a", "cmd": "", "container": {"docker": {"image": "tf"}}}`, "cmd", "the image's own command"},
		{volumes(`{"hostPath": "/a", "containerPath": "/b", "mode": ""}`), "container.volumes[0].mode", "RO, RW"},
		{parameter("user", ""), "container.docker.parameters[0]", "has no value"},
		{extended(`"gpuModel": ""`), "tfmesos.gpuModel", "names no model"},
		{app(`"acceptedResourceRoles": [""]`), "acceptedResourceRoles[0]", "cannot name a Mesos role"},
		{app(`"constraints": [[]]`), "constraints[0]", "a field, an operator"},
		{batch(``, `"timeout": {"attemptDurationSeconds": ""}`), "timeout.attemptDurationSeconds", "not a usable duration"},
		{batch(`"command": ""`), "containerProperties.command", "must be a list"},
		{ecs(`"cpu": ""`), "containerDefinitions[0].cpu", "must be a number"},
		{batch(scratch + `"host": {"sourcePath": ""}}]`), "containerProperties.volumes[0].host.sourcePath", "is empty"},
	})
	_, err := parseWith([]byte(app(`"container": {"docker": {"image": ""}}`)), spec.Settings{DefaultImage: "usual"})
	assert.ErrorContains(t, err, "needs an image")
}

func TestAVolumeThatWouldNotHoldIsRefused(t *testing.T) {
	const mounted, at = `"mountPoints": [{"sourceVolume": "v", "containerPath": "/a"}], "volumes": [{"name": "v", `, "containerProperties.volumes[0]."
	refusedOnce(t, []mistake{
		{app(`"container": {"type": "MESOS", "volumes": [{"hostPath": "/a", "containerPath": "/a", "mode": "RO"}]}`), "container.volumes[0]", "from writing"},
		{batch(mounted + `"s3filesVolumeConfiguration": {"fileSystemArn": "arn:a"}}]`), at + "s3filesVolumeConfiguration", "S3 file system is not mounted"},
		{batch(mounted + `"efsVolumeConfiguration": {"fileSystemId": ""}}]`), at + "efsVolumeConfiguration", "EFS file system is not mounted"},
		{batch(mounted + `"tapeVolumeConfiguration": {}}]`), at + "tapeVolumeConfiguration", "is not mounted"},
		{batch(mounted + `"nfs": {"server": "a"}}]`), at + "nfs", "unknown key"},
		{batch(mounted + `"dockerVolumeConfiguration": {"scop": "shared"}}]`), at + "dockerVolumeConfiguration.scop", "unknown key"},
		{batch(strings.Replace(mounted, "}]", `}, {"sourceVolume": "v", "containerPath": "/b"}]`, 1) + `}]`), "containerProperties.mountPoints[1]", "one path only"},
	})
}

func TestAPlaceholderThatNothingReplacesIsRefused(t *testing.T) {
	swept := func(fields string) string { return `{"id": "a", ` + fields + `, "tfmesos": {"sweep": {"LR": [1, 2]}}}` }
	refusedOnce(t, []mistake{
		{swept(`"cmd": "train --lr {LR} ${LR}"`), "cmd", `write "$LR"`},
		{swept(`"args": ["train", "{lr}"]`), "args", "did you mean {LR}?"},
		{swept(`"cmd": "train", "env": {"OUT": "/data/{LR}"}`), "env", "contains {LR}"},
		{swept(`"cmd": "train", "uris": ["http://h/{LR}.csv"]`), "uris", "contains {LR}"},
		{swept(`"container": {"docker": {"image": "tf"}, "volumes": [{"hostPath": "/{LR}", "containerPath": "/a"}]}`), "container", "contains {LR}"},
		{`{"id": "a", "cmd": "t {TFMESOS_ARRAY_INDEX}", "tfmesos": {"array": 2}}`, "cmd", `write "$TFMESOS_ARRAY_INDEX"`},
		{`{"id": "a", "cmd": "t {N}", "tfmesos": {"parameters": {"N": 2}}}`, "cmd", `give N under "env"`},
	})
	warnedOnce(t, []mistake{
		{swept(`"cmd": "train {lr}"`), "cmd", "did you mean $LR?"},
		{`{"id": "a", "cmd": "train {task_index}", "instances": 2}`, "cmd", "only in a job with roles"},
	})
	_, err := spec.Submission{Data: []byte(`{"id": "a", "cmd": "t {LR}"}`), Flags: sweep.Flags{Set: []string{"LR=1"}}}.Parse()
	assert.ErrorContains(t, err, `write "$LR"`)
}

func TestWhatWasWrittenForAShellIsPointedOutWhereThereIsNone(t *testing.T) {
	warnedOnce(t, []mistake{
		{app(`"env": {"PATH": "/opt/tools/bin:$PATH"}`), "env.PATH", "$ is not expanded"},
		{app(`"env": {"OUT": "${TFMESOS_OUTPUT_DIR}/a"}`), "env.OUT", "$ is not expanded"},
		{app(`"env": {"CACHE": "~/.cache"}`), "env.CACHE", "~ is not expanded"},
		{app(`"env": {"my.name": "a"}`), `env["my.name"]`, "do not pass on"},
		{parameter("env", "PATH=/a:$PATH"), "container.docker.parameters[0]", "$ is not expanded"},
		{volume("/home/$USER", "/a"), "container.volumes[0].hostPath", "$USER stays"},
		{`{"id": "a", "args": ["train", "--out=$TFMESOS_OUTPUT_DIR"]}`, "args", `gets "$TFMESOS_OUTPUT_DIR" as it is`},
		{`{"id": "a", "args": ["train", ">", "log"]}`, "args", `gets ">" as it is`},
		{batch(`"environment": [{"name": "A", "value": "$B"}]`), "containerProperties.environment[0]", "$ is not expanded"},
	})
	for _, fields := range []string{`"args": ["bash", "-lc", "echo $HOME > a"]`, `"args": ["jq", "$name"]`, `"cmd": "a", "env": {"PRICE": "5$", "RE": "^a$|$1"}`} {
		assert.Empty(t, accept(t, `{"id": "a", `+fields+`}`).Warnings, fields)
	}
	assert.NotContains(t, accept(t, app(`"env": {"PASSWORD": "hunter$Two"}`)).Warnings[0], "Two")
}

func TestAnotherSchedulersFileIsRefusedByItsName(t *testing.T) {
	for file, name := range map[string]string{
		"#!/bin/bash\n#SBATCH --gres=gpu:1\nsrun python train.py\n":                         "a Slurm batch script",
		"#!/bin/bash\n#SBATCH -N 1\necho step: one\n":                                       "a Slurm batch script",
		"#PBS -l nodes=1\npython train.py\n":                                                "a PBS script",
		"#BSUB -gpu num=1\npython train.py\n":                                               "an LSF script",
		"#!/bin/sh\npython train.py\n":                                                      "a script",
		"executable = train.sh\nrequest_gpus = 1\nqueue\n":                                  "an HTCondor submit file",
		"job \"train\" {\n  type = \"batch\"\n}\n":                                          "a Nomad job",
		"FROM python:3\nCOPY . .\n":                                                         "a Dockerfile",
		`{"Job": {"ID": "train", "TaskGroups": []}}`:                                        "a Nomad job",
		`{"script": "#!/bin/sh", "job": {"name": "a"}}`:                                     "a job for Slurm's REST API",
		"name: a\nentrypoint: python t.py\nresources: {slots_per_trial: 1}\n":               "a Determined experiment",
		"resources: {accelerators: \"A100:1\"}\nrun: python train.py\n":                     "a SkyPilot task",
		`{"name": "a", "command": "t", "schedule": "R//PT1H", "container": {"image": "a"}}`: "a Chronos job",
		"trainingInput:\n  scaleTier: BASIC_GPU\n":                                          "a Google Cloud ML Engine job",
		`{"TrainingJobName": "a"}`:                                                          "a SageMaker training job",
		`{"id": "a", "commandLine": "t"}`:                                                   "an Azure Batch task",
		"program: t.py\nmethod: grid\nparameters: {lr: {values: [1]}}\n":                    "a Weights & Biases sweep",
	} {
		problems := refuse(t, file)
		require.Len(t, problems, 1, file)
		assert.Equal(t, fmt.Sprintf("this is %s, not a job file", name), problems[0].Message)
	}
	assert.Len(t, accept(t, "#SBATCH --gres=gpu:1 was its first line\nid: a\ncmd: train\n").Jobs, 1)
}
