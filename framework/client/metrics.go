package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
)

// Range is the smallest and the largest number that a metric has been.
type Range struct {
	Min float64 `json:"min"`
	Max float64 `json:"max"`
}

// MaxPoints is the most points that a Series has.
const MaxPoints = 10_000

// SeriesList is the answer of /v1/metrics.
type SeriesList struct {
	Run string `json:"run"`
	// Series is keyed by the metric's name.
	Series map[string]Series `json:"series"`
	// Partial says that the files are too long for one request. Each further request reads on.
	Partial bool `json:"partial,omitempty"`
}

// Series is the history of a metric, in the order in which it was logged.
type Series struct {
	Points []Point `json:"points"`
	// Count is how many points were logged. If Points has fewer, it was thinned: the first, the last and the best are among them.
	Count int `json:"count"`
}

// Point is one logged value.
type Point struct {
	Step int64 `json:"step"`
	// Value is a number, or the text NaN, Infinity or -Infinity.
	Value any `json:"value"`
}

// SeriesOptions refine a request for series.
type SeriesOptions struct {
	// Run selects a run other than the latest.
	Run string
	// Experiment is needed for a sweep, unless Run is a later experiment's own.
	Experiment *int
	// Task is ROLE:INDEX. Without it, each metric comes from the task that reported it last.
	Task string
	// Name selects one metric.
	Name string
	// Points is the most for each series, or 0 for MaxPoints.
	Points int
}

// Series returns the history of the metrics that a run has logged. It is for the job's owner and admins.
func (c *Client) Series(ctx context.Context, id string, options SeriesOptions) (SeriesList, error) {
	path, err := jobPath("/v1/metrics/", id)
	if err != nil {
		return SeriesList{}, err
	}
	query := url.Values{}
	for name, value := range map[string]string{"run": options.Run, "task": options.Task, "name": options.Name} {
		if value != "" {
			query.Set(name, value)
		}
	}
	setExperiment(query, options.Experiment)
	if options.Points != 0 {
		query.Set("points", strconv.Itoa(options.Points))
	}
	return decode[SeriesList](c.do(ctx, http.MethodGet, path, query, nil))
}
