package view

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestWhichValuesOfItsAttemptsARunShows(t *testing.T) {
	number := func(name string, value float64) job.Metric { return job.Metric{Name: name, Number: &value} }
	logs := func(at int64, metrics ...job.Metric) *job.Attempt {
		return &job.Attempt{Logged: metrics, LoggedAt: time.Unix(at, 0)}
	}
	left := logs(1, number("loss", 2), number("step", 7))
	left.Metrics = []job.Metric{number("loss", 3)}
	diverged := job.Metric{Name: "loss", Text: "NaN", Min: new(0.5), Max: new(9.0)}
	for name, c := range map[string]struct {
		tasks [][]*job.Attempt
		want  map[string]any
		loss  client.Range
	}{
		"metrics.json wins":              {[][]*job.Attempt{{left}}, map[string]any{"loss": 3.0, "step": 7.0}, client.Range{Min: 2, Max: 3}},
		"also over a peer that goes on":  {[][]*job.Attempt{{left}, {logs(2, number("loss", 4))}}, map[string]any{"loss": 3.0, "step": 7.0}, client.Range{Min: 2, Max: 4}},
		"and until a restart has logged": {[][]*job.Attempt{{left, {}}}, map[string]any{"loss": 3.0, "step": 7.0}, client.Range{Min: 2, Max: 3}},
		"a restart goes on":              {[][]*job.Attempt{{left, logs(2, number("loss", 4))}}, map[string]any{"loss": 4.0, "step": 7.0}, client.Range{Min: 2, Max: 4}},
		"the task that logged last":      {[][]*job.Attempt{{logs(2, diverged)}, {logs(1, number("loss", 1))}}, map[string]any{"loss": "NaN"}, client.Range{Min: 0.5, Max: 9}},
	} {
		run := &job.Run{}
		for _, attempts := range c.tasks {
			run.Tasks = append(run.Tasks, &job.Task{Attempts: attempts})
		}
		assert.Equal(t, c.want, latest(metricsOf(run)), name)
		assert.Equal(t, c.loss, ranges(metricsOf(run))["loss"], name)
	}
}
