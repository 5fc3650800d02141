package follow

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
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// maxMetricColumns keeps a table readable. CSV and JSON have them all.
const maxMetricColumns = 8

// AddSortFlag returns a printer that obeys --sort.
func AddSortFlag(cmd *cobra.Command, term *cmdutil.Terminal) *Printer {
	p := &Printer{Terminal: term}
	cmd.Flags().StringVar(&p.sortBy, "sort", "", "rank a sweep's experiments by the metric or parameter `NAME`, the smallest first; -NAME for the largest")
	return p
}

// Rank returns the jobs with their experiments in order. Those without a value come last.
func (p *Printer) Rank(jobs []client.Job) []client.Job {
	name, descending := strings.CutPrefix(p.sortBy, "-")
	jobs = slices.Clone(jobs)
	for i, job := range jobs {
		known := append(metricNames(job), job.Parameters...)
		if name == "" || job.Experiments == nil {
			continue
		}
		if !slices.Contains(known, name) {
			p.Say("warning: no experiment of %s has %q to sort by; there are: %s", job.ID, name, strings.Join(known, ", "))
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
	if number, ok := cmdutil.Finite(text); ok {
		return sortKey{number: number}
	}
	return sortKey{class: 1, text: text}
}

func metricNames(job client.Job) []string {
	names := map[string]any{}
	for _, e := range job.Experiments {
		maps.Copy(names, e.Metrics)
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

// experimentCells returns an experiment's index, its state, its parameters and the metrics, in that order.
func experimentCells(e client.Experiment, parameters, metrics []string, format func(any) string) []string {
	cells := []string{fmt.Sprint(e.Index), string(e.State)}
	for _, name := range parameters {
		cells = append(cells, format(e.Params[name]))
	}
	for _, name := range metrics {
		cells = append(cells, format(e.Metrics[name]))
	}
	return cells
}

func printExperiments(w io.Writer, job client.Job, sortedBy string) {
	metrics := metricNames(job)
	if i := slices.Index(metrics, strings.TrimPrefix(sortedBy, "-")); i > 0 {
		metrics = slices.Concat(metrics[i:i+1], metrics[:i], metrics[i+1:])
	}
	hidden := metrics[min(len(metrics), maxMetricColumns):]
	metrics = metrics[:len(metrics)-len(hidden)]

	table := cmdutil.Table{slices.Concat([]string{"#", "STATE"}, job.Parameters, metrics, []string{"TIME", "REASON"})}
	for _, e := range job.Experiments {
		row := experimentCells(e, job.Parameters, metrics, shortMetric)
		took := "-"
		if d, known := duration(e); known {
			took = d.Round(time.Second).String()
		}
		table.Row(append(row, took, e.Reason)...)
	}
	table.Print(w)
	if len(hidden) > 0 {
		fmt.Fprintf(w, "status --csv has %d more metrics.\n", len(hidden))
	}
	if slices.ContainsFunc(job.Tasks, func(task client.Task) bool { return task.Simulated }) {
		fmt.Fprintln(w, "These ran on simulated GPUs.")
	}
}

// WriteExperiments writes a sweep's results as CSV, with every value in full.
func WriteExperiments(w io.Writer, job client.Job) error {
	if job.Experiments == nil {
		return fmt.Errorf("job %s is not a sweep, so it has no experiments to list", job.ID)
	}
	metrics := metricNames(job)
	rows := [][]string{slices.Concat([]string{"experiment", "state"}, job.Parameters, metrics, []string{"seconds", "reason", "outputDir"})}
	for _, e := range job.Experiments {
		row := experimentCells(e, job.Parameters, metrics, fullMetric)
		seconds := ""
		if d, known := duration(e); known {
			seconds = fmt.Sprintf("%.1f", d.Seconds())
		}
		rows = append(rows, append(row, seconds, e.Reason, e.OutputDir))
	}
	return cmdutil.WriteCSV(w, rows)
}
