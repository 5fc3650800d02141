package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/sheet"
)

// maxMetricColumns keeps a table readable. CSV and JSON have them all.
const maxMetricColumns = 8

// ranking is the metric or parameter by which experiments are sorted, with a - before it for the largest first.
type ranking string

func addSortFlag(cmd *cobra.Command, term *terminal) {
	cmd.Flags().StringVar((*string)(&term.ranking), "sort", "",
		"rank a sweep's experiments by the metric or parameter `NAME`, the smallest first; -NAME for the largest")
}

// apply returns the jobs with their experiments in order. Those without a value come last.
func (r ranking) apply(term *terminal, jobs []client.Job) []client.Job {
	name, descending := strings.CutPrefix(string(r), "-")
	jobs = slices.Clone(jobs)
	for i, job := range jobs {
		known := append(sheet.MetricNames(job), job.Parameters...)
		if name == "" || job.Experiments == nil {
			continue
		}
		if !slices.Contains(known, name) {
			term.say("warning: no experiment of %s has %q to sort by; there are: %s", job.ID, name, strings.Join(known, ", "))
		}
		jobs[i].Experiments = slices.Clone(job.Experiments)
		sheet.Sort(jobs[i].Experiments, func(e client.Experiment) any { return cmp.Or(e.Metrics[name], sheet.Param(e, name)) }, descending)
	}
	return jobs
}

func shortMetric(value any) string {
	if number, ok := value.(float64); ok && number != math.Trunc(number) {
		return strconv.FormatFloat(number, 'g', 5, 64)
	}
	return cmp.Or(sheet.Text(value), "-")
}

func printExperiments(w io.Writer, job client.Job, sortedBy ranking) {
	metrics := sheet.MetricNames(job)
	if i := slices.Index(metrics, strings.TrimPrefix(string(sortedBy), "-")); i > 0 {
		metrics = slices.Concat(metrics[i:i+1], metrics[:i], metrics[i+1:])
	}
	hidden := metrics[min(len(metrics), maxMetricColumns):]
	metrics = metrics[:len(metrics)-len(hidden)]

	table := newTable(w, slices.Concat([]string{"#", "STATE"}, job.Parameters, metrics, []string{"TIME", "REASON"})...)
	for _, e := range job.Experiments {
		row := []string{fmt.Sprint(e.Index), string(e.State)}
		for _, name := range job.Parameters {
			row = append(row, cmp.Or(e.Params[name], "-"))
		}
		for _, name := range metrics {
			row = append(row, shortMetric(e.Metrics[name]))
		}
		took := "-"
		if d, known := sheet.Duration(e); known {
			took = d.Round(time.Second).String()
		}
		table.row(append(row, took, e.Reason)...)
	}
	table.flush()
	if len(hidden) > 0 {
		fmt.Fprintf(w, "status --csv has %d more metrics.\n", len(hidden))
	}
	if slices.ContainsFunc(job.Tasks, func(task client.Task) bool { return task.Simulated }) {
		fmt.Fprintln(w, "These ran on simulated GPUs.")
	}
}
