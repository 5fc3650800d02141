package api

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/sheet"
)

// getResults sends a sweep's experiments as CSV.
func (s *Server) getResults(w http.ResponseWriter, r *http.Request) error {
	list, err := s.showJob(r)
	if err != nil {
		return err
	}
	sweep := list.Jobs[0]
	column, descending := strings.CutPrefix(r.URL.Query().Get("sort"), "-")
	value := valueIn(column)
	if best, largest := sheet.Best(column); best != nil {
		value, descending, sweep = best, descending != largest, sheet.WithBest(sweep, column)
		if !slices.Contains(sheet.MetricNames(sweep), column) {
			warningsOf(r).add("no experiment has %.100q to sort by", column)
		}
	}
	if value == nil {
		return failure(http.StatusBadRequest, "sort is %q; give index, state, time, params.NAME, metrics.NAME, min:NAME or max:NAME", column)
	}
	if kind, name, _ := strings.Cut(column, "."); kind == "params" && !slices.Contains(sweep.Parameters, name) ||
		kind == "metrics" && !slices.Contains(sheet.MetricNames(sweep), name) {
		warningsOf(r).add("no experiment has %.100q to sort by", column)
	}
	sheet.Sort(sweep.Experiments, value, descending)
	var text bytes.Buffer
	if err := sheet.WriteExperiments(&text, sweep); err != nil {
		return failure(http.StatusNotFound, "%v", err)
	}
	writeText(w, "text/csv", text.Bytes())
	return nil
}

// valueIn returns what reads a column, or nil if there is no such column.
func valueIn(column string) func(client.Experiment) any {
	switch kind, name, _ := strings.Cut(column, "."); kind {
	case "", "index":
		return func(e client.Experiment) any { return e.Index }
	case "state":
		return func(e client.Experiment) any { return e.State }
	case "params":
		return func(e client.Experiment) any { return sheet.Param(e, name) }
	case "metrics":
		return func(e client.Experiment) any { return e.Metrics[name] }
	case "time":
		return func(e client.Experiment) any {
			if took, ended := sheet.Duration(e); ended {
				return took.Seconds()
			}
			return nil
		}
	}
	return nil
}
