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
	"github.com/tfmesos/tfmesos/framework/internal/sheet"
)

// maxMetricColumns keeps a table readable. CSV and JSON have them all.
const maxMetricColumns = 8

// AddSortFlag returns a printer that obeys --sort.
func AddSortFlag(cmd *cobra.Command, term *cmdutil.Terminal) *Printer {
	p := &Printer{Terminal: term}
	cmd.Flags().StringVar(&p.sortBy, "sort", "", "rank a sweep's experiments by the metric or parameter `NAME`, the smallest first; -NAME for the largest; min:NAME or max:NAME by a metric's best value")
	return p
}

func shortMetric(value any) string {
	if number, ok := value.(float64); ok && number != math.Trunc(number) {
		return strconv.FormatFloat(number, 'g', 5, 64)
	}
	return cmp.Or(sheet.Text(value), "-")
}

// FewMetrics lists those that fit in a row of a table: the step, the loss and the accuracy, or others in their place.
func FewMetrics(metrics map[string]any) string {
	const most = 3
	names := slices.Sorted(maps.Keys(metrics))
	usual := slices.DeleteFunc([]string{"step", "loss", "accuracy"}, func(name string) bool { return metrics[name] == nil })
	names = slices.Concat(usual, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(usual, name) }))
	var pairs []string
	for _, name := range names[:min(len(names), most)] {
		pairs = append(pairs, name+" "+shortMetric(metrics[name]))
	}
	if len(names) > most {
		pairs = append(pairs, "…")
	}
	return cmp.Or(strings.Join(pairs, ", "), "-")
}

func printExperiments(w io.Writer, job client.Job, sortedBy string) {
	metrics := sheet.MetricNames(job)
	sorted, _ := findColumn(job, strings.TrimPrefix(sortedBy, "-"))
	if i := slices.Index(metrics, sorted.name); sorted.metric && i > 0 {
		metrics = slices.Concat(metrics[i:i+1], metrics[:i], metrics[i+1:])
	}
	hidden := metrics[min(len(metrics), maxMetricColumns):]
	metrics = metrics[:len(metrics)-len(hidden)]

	last, withCode := []string{"TIME", "REASON"}, slices.ContainsFunc(job.Experiments, func(e client.Experiment) bool { return e.Upload != job.Experiments[0].Upload })
	if withCode {
		last = []string{"CODE", "TIME", "REASON"}
	}
	table := cmdutil.Table{sheet.Headings([]string{"#", "STATE"}, job.Parameters, metrics, last)}
	for _, e := range job.Experiments {
		row := []string{fmt.Sprint(e.Index), StateWord(e.State, e.Starting)}
		for _, name := range job.Parameters {
			row = append(row, cmp.Or(e.Params[name], "-"))
		}
		for _, name := range metrics {
			row = append(row, shortMetric(e.Metrics[name]))
		}
		if withCode {
			row = append(row, Code(e.Upload, e.Git))
		}
		took := "-"
		if d, known := sheet.Duration(e); known {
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
