package job

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyIndependentInstancesHaveFoldersOfTheirOwn(t *testing.T) {
	tasks := []*Task{{Role: "worker"}, {Role: "worker", Index: 1}}
	for name, c := range map[string]struct {
		run  *Run
		want Results
	}{
		"one task":                               {&Run{Tasks: tasks[1:]}, Results{WorkDir: "tfmesos-work/worker-1"}},
		"instances":                              {&Run{Tasks: tasks}, Results{WorkDir: "tfmesos-work/worker-1", InstanceDir: "instance-1"}},
		"a gang":                                 {&Run{Tasks: tasks, Spec: Spec{Gang: true}}, Results{WorkDir: "tfmesos-work/worker-1"}},
		"a service that keeps no working folder": {&Run{Tasks: tasks, Spec: Spec{DiscardWorkDir: true}, Service: &Service{}}, Results{}},
	} {
		assert.Equal(t, c.want, c.run.ResultsOf(tasks[1]), name)
	}
}
