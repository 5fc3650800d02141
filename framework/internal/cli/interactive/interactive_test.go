package interactive

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestPick(t *testing.T) {
	task := func(experiment int, role string, state client.TaskState) client.Task {
		return client.Task{Role: role, Experiment: &experiment, Attempt: client.Attempt{ID: fmt.Sprint(role, experiment), State: state}}
	}
	job := client.Job{ID: "/a", Tasks: []client.Task{
		task(0, "ps", client.TaskKilled), task(0, "worker", client.TaskRunning), task(1, "ps", client.TaskRunning), task(1, "worker", client.TaskRunning),
	}}
	for c, want := range map[choice]string{
		{}:                "has 3 live tasks",
		{"", new(0)}:      "worker0",
		{"0", new(1)}:     "has 2 live tasks",
		{"ps:0", new(1)}:  "ps1",
		{"ps0", nil}:      "ps0",
		{"ps0", new(1)}:   "no such experiment or task",
		{"worker:1", nil}: "no such experiment or task",
		{"", new(-1)}:     "no such experiment or task",
	} {
		picked, err := c.pick(job)
		assert.Contains(t, fmt.Sprint(picked.ID, err), want)
	}
}

func TestPortOf(t *testing.T) {
	task := client.Task{Attempt: client.Attempt{Endpoints: []client.Endpoint{
		{Name: "http", HostPort: 31000, ContainerPort: 80}, {Name: "own", HostPort: 31001}, {HostPort: 31002, ContainerPort: 22}, {ContainerPort: 31002},
	}}}
	for given, want := range map[string]int{"http": 80, "80": 80, "31000": 80, "own": 31001, "31002": 31002, "6006": 6006} {
		port, err := portOf(task, given)
		assert.NoError(t, err)
		assert.Equal(t, want, port, given)
	}
	_, err := portOf(task, "htp")
	assert.EqualError(t, err, `has no port named "htp"; give http or own or a number`)
}
