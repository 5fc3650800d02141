package job

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEnvironment(t *testing.T) {
	run := &Run{ID: "r1", OutputDir: "/out", SubmittedAt: time.Unix(1_800_000_000, 5e6), Spec: Spec{
		ID:     "/team/a",
		Labels: map[string]string{"a.b--c": "1", "long": strings.Repeat("x", 512)},
		Roles: []Role{{
			Name: "worker", Instances: 2, CPUs: 0.25, Mem: 128, GPUs: 2, Container: &Container{Image: "tf"},
			Ports: []Port{{Name: "web-ui"}, {Number: 6006}}, Env: map[string]string{"HOST": "mine"},
		}},
	}}
	attempt := &Attempt{ID: "team_a.r1-1-3", Number: 2, Host: "gpu-1", Ports: []int{31001, 31000}}
	assert.Equal(t, map[string]string{
		"TFMESOS_JOB_NAME": "worker", "TFMESOS_TASK_INDEX": "1", "TFMESOS_ATTEMPT": "2", "TFMESOS_RUN_ID": "r1", "TFMESOS_OUTPUT_DIR": "/out", "TFMESOS_RUN_OUTPUT_DIR": "/out", "PET_NPROC_PER_NODE": "2",
		"HOST": "mine", "MESOS_TASK_ID": "team_a.r1-1-3",
		"MARATHON_APP_ID": "/team/a", "MARATHON_APP_VERSION": "2027-01-15T08:00:00.005Z", "MARATHON_APP_DOCKER_IMAGE": "tf",
		"MARATHON_APP_RESOURCE_CPUS": "0.25", "MARATHON_APP_RESOURCE_MEM": "128.0",
		"MARATHON_APP_RESOURCE_DISK": "0.0", "MARATHON_APP_RESOURCE_GPUS": "2",
		"MARATHON_APP_LABELS": "A_B_C", "MARATHON_APP_LABEL_A_B_C": "1",
		"PORT": "31001", "PORTS": "31001,31000", "PORT0": "31001", "PORT1": "31000",
		"PORT_31001": "31001", "PORT_WEB-UI": "31001", "PORT_6006": "31000",
	}, Environment(run, run.Spec.NewTasks()[1], attempt))
}

func TestAGangsEnvironmentAndPlaceholders(t *testing.T) {
	run := &Run{Params: []Param{{Name: "NOTE", Value: "{job_name}; $(x)"}}, Spec: Spec{Gang: true}}
	for _, name := range []string{"worker", "ps", "evaluator", "board", "chief"} {
		run.Spec.Roles = append(run.Spec.Roles, Role{
			Name: name, Instances: 1, GPUs: 2, Ports: []Port{{}, {Name: PeerPort}, {Name: TorchPort}},
			Cmd: "train {ps_hosts} {job_name}:{task_index} {NOTE} ${job_name}", Args: []string{"{worker_hosts}", "--note={NOTE}", "{other}"},
		})
	}
	run.Spec.Roles[0].Instances = 2
	run.Tasks = run.Spec.NewTasks()
	for i, task := range run.Tasks {
		task.Attempts = []*Attempt{{Address: fmt.Sprintf("10.0.0.%d:2", i), Ports: []int{1, 2, 30 + i}}}
	}

	worker := run.Tasks[1]
	env := Environment(run, worker, worker.Last())
	assert.JSONEq(t, `{
		"cluster": {"chief": ["10.0.0.5:2"], "worker": ["10.0.0.0:2", "10.0.0.1:2"], "ps": ["10.0.0.2:2"]},
		"task": {"type": "worker", "index": 1}, "environment": "cloud"}`, env["TF_CONFIG"])
	assert.Subset(t, env, map[string]string{
		"TFMESOS_DISTRIBUTED": "1", "TFMESOS_PS_HOSTS": "10.0.0.2:2", "TFMESOS_WORKER_HOSTS": "10.0.0.0:2,10.0.0.1:2",
		"TFMESOS_BOARD_HOSTS": "10.0.0.4:2", "PORTS": "1", "NOTE": "{job_name}; $(x)",
		"MASTER_ADDR": "10.0.0.5", "MASTER_PORT": "35", "RANK": "2", "WORLD_SIZE": "3", "PET_NPROC_PER_NODE": "2",
	})
	assert.NotContains(t, Environment(run, run.Tasks[2], run.Tasks[2].Last()), "RANK")

	cmd, args := Command(run, worker)
	assert.Equal(t, "train 10.0.0.2:2 worker:1 {NOTE} ${job_name}", cmd)
	assert.Equal(t, []string{"10.0.0.0:2,10.0.0.1:2", "--note={job_name}; $(x)", "{other}"}, args)
}
