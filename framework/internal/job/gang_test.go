package job

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatEachFrameworkFindsInAGang(t *testing.T) {
	run := &Run{Spec: Spec{Gang: true}}
	for _, name := range []string{"chief", "worker", "evaluator"} {
		run.Spec.Roles = append(run.Spec.Roles, Role{Name: name, Instances: 1, Ports: []Port{{Name: PeerPort}, {Name: TorchPort}}})
	}
	run.Tasks = run.Spec.NewTasks()
	for i, task := range run.Tasks {
		task.Attempts = []*Attempt{{Address: fmt.Sprintf("[fd00::%d]:2", i), Ports: []int{2, 30 + i}}}
	}
	worker, evaluator := Environment(run, run.Tasks[1], run.Tasks[1].Last()), Environment(run, run.Tasks[2], run.Tasks[2].Last())

	assert.Subset(t, worker, map[string]string{
		"RANK": "1", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1",
		"JAX_COORDINATOR_ADDRESS": "[fd00::0]:30", "JAX_NUM_PROCESSES": "2", "JAX_PROCESS_ID": "1",
	})
	assert.NotContains(t, worker["TF_CONFIG"], "evaluator")
	assert.Contains(t, evaluator["TF_CONFIG"], `"evaluator":["[fd00::2]:2"]`)
	assert.Equal(t, []string{"fd00::0", "fd00::1", "fd00::2"}, run.Hosts())
}
