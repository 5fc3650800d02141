package job

import (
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
		"TFMESOS_JOB_NAME": "worker", "TFMESOS_TASK_INDEX": "1", "TFMESOS_ATTEMPT": "2", "TFMESOS_RUN_ID": "r1", "TFMESOS_OUTPUT_DIR": "/out",
		"HOST": "mine", "MESOS_TASK_ID": "team_a.r1-1-3",
		"MARATHON_APP_ID": "/team/a", "MARATHON_APP_VERSION": "2027-01-15T08:00:00.005Z", "MARATHON_APP_DOCKER_IMAGE": "tf",
		"MARATHON_APP_RESOURCE_CPUS": "0.25", "MARATHON_APP_RESOURCE_MEM": "128.0",
		"MARATHON_APP_RESOURCE_DISK": "0.0", "MARATHON_APP_RESOURCE_GPUS": "2",
		"MARATHON_APP_LABELS": "A_B_C", "MARATHON_APP_LABEL_A_B_C": "1",
		"PORT": "31001", "PORTS": "31001,31000", "PORT0": "31001", "PORT1": "31000",
		"PORT_31001": "31001", "PORT_WEB-UI": "31001", "PORT_6006": "31000",
	}, Environment(run, run.Spec.NewTasks()[1], attempt))
}
