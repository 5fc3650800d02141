package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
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
		known := append(metricNames(job), job.Parameters...)
		if name == "" || job.Experiments == nil {
			continue
		}
		if !slices.Contains(known, name) {
			term.say("warning: no experiment of %s has %q to sort by; there are: %s", job.ID, name, strings.Join(known, ", "))
		}
		jobs[i].Experiments = slices.Clone(job.Experiments)
		slices.SortStableFunc(jobs[i].Experiments, func(a, b client.Experiment) int {
			x, y := sortKeyOf(a, name), sortKeyOf(b, name)
			order := cmp.Or(cmp.Compare(x.number, y.number), cmp.Compare(x.text, y.text))
			if descending {
				order = -order
			}
			return cmp.Or(cmp.Compare(x.class, y.class), order)
		})
	}
	return jobs
}

// sortKey puts numbers before text, such as NaN, and that before nothing.
type sortKey struct {
	class  int
	number float64
	text   string
}

func sortKeyOf(e client.Experiment, name string) sortKey {
	value, ok := e.Metrics[name]
	if !ok {
		if value, ok = e.Params[name]; !ok {
			return sortKey{class: 2}
		}
	}
	text := fullMetric(value)
	if number, ok := finite(text); ok {
		return sortKey{number: number}
	}
	return sortKey{class: 1, text: text}
}

func finite(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

func metricNames(job client.Job) []string {
	names := map[string]bool{}
	for _, e := range job.Experiments {
		for name := range e.Metrics {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func fullMetric(value any) string {
	if number, ok := value.(float64); ok && number == math.Trunc(number) && math.Abs(number) < 1e15 {
		return strconv.FormatFloat(number, 'f', 0, 64)
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func shortMetric(value any) string {
	if number, ok := value.(float64); ok && number != math.Trunc(number) {
		return strconv.FormatFloat(number, 'g', 5, 64)
	}
	return cmp.Or(fullMetric(value), "-")
}

func duration(e client.Experiment) (time.Duration, bool) {
	return e.EndedAt.Sub(e.StartedAt), !e.StartedAt.IsZero() && !e.EndedAt.IsZero()
}

func printExperiments(w io.Writer, job client.Job, sortedBy ranking) {
	metrics := metricNames(job)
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
		if d, known := duration(e); known {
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

// writeExperiments writes a sweep's results as CSV, with every value in full.
func writeExperiments(w io.Writer, job client.Job) error {
	if job.Experiments == nil {
		return fmt.Errorf("job %s is not a sweep, so it has no experiments to list", job.ID)
	}
	metrics := metricNames(job)
	rows := [][]string{slices.Concat([]string{"experiment", "state"}, job.Parameters, metrics, []string{"seconds", "reason", "outputDir"})}
	for _, e := range job.Experiments {
		row := []string{fmt.Sprint(e.Index), string(e.State)}
		for _, name := range job.Parameters {
			row = append(row, e.Params[name])
		}
		for _, name := range metrics {
			row = append(row, fullMetric(e.Metrics[name]))
		}
		seconds := ""
		if d, known := duration(e); known {
			seconds = fmt.Sprintf("%.1f", d.Seconds())
		}
		rows = append(rows, append(row, seconds, e.Reason, e.OutputDir))
	}
	return writeCSV(w, rows)
}
