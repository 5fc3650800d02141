package view

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// listedExperiment is an item of a job.ExperimentsFile. Its fields are those of client.Experiment.
type listedExperiment struct {
	Index int       `json:"index"`
	Run   string    `json:"run"`
	State job.State `json:"state"`
	// Folder starts at that of the file, since a task may have a copy of both in another place.
	Folder       string                  `json:"folder"`
	Params       map[string]string       `json:"params"`
	Metrics      map[string]any          `json:"metrics"`
	MetricRanges map[string]client.Range `json:"metricRanges,omitempty"`
	Upload       string                  `json:"upload,omitempty"`
	Git          *job.Git                `json:"git,omitempty"`
}

// ExperimentsFile returns the contents of a job.ExperimentsFile. An experiment whose tasks have all ended has the state that it is about to get.
func ExperimentsFile(runs []*job.Run) []byte {
	experiments := make([]listedExperiment, len(runs))
	for i, run := range runs {
		state, metrics, params := run.State(), metricsOf(run), map[string]string{}
		if run.Result == nil && !slices.ContainsFunc(run.Tasks, func(task *job.Task) bool { return !task.State.Ended() }) {
			state = run.Conclude(time.Time{}).State
		}
		for _, param := range run.Params {
			params[param.Name] = param.Value
		}
		experiments[i] = listedExperiment{
			Index: run.Experiment, Run: run.ID, State: state, Folder: strconv.Itoa(run.Experiment), Params: params,
			Metrics: latest(metrics), MetricRanges: ranges(metrics), Upload: run.Spec.Upload, Git: run.Spec.Git,
		}
	}
	data, _ := json.MarshalIndent(map[string]any{"job": runs[0].Spec.ID, "run": runs[0].Submission, "experiments": experiments}, "", "  ") // a metric is finite, or text
	return append(data, '\n')
}
