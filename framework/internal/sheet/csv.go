package sheet

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// maxMetricColumns keeps a table from growing with the square of a sweep whose experiments each name their metrics anew.
const maxMetricColumns = 256

// WriteExperiments writes a sweep's results as CSV, with every value in full.
func WriteExperiments(w io.Writer, job client.Job) error {
	if job.Experiments == nil {
		return fmt.Errorf("job %s is not a sweep, so it has no experiments to list", job.ID)
	}
	metrics, last := commonMetrics(job), []string{"seconds", "reason", "outputDir"}
	tooMany := len(metrics) > maxMetricColumns
	if tooMany {
		metrics, last = metrics[:maxMetricColumns], append(last, "otherMetrics")
	}
	slices.Sort(metrics)
	rows := [][]string{Headings([]string{"experiment", "state"}, job.Parameters, metrics, last)}
	for _, e := range job.Experiments {
		row := []string{fmt.Sprint(e.Index), string(e.State)}
		for _, name := range job.Parameters {
			row = append(row, e.Params[name])
		}
		for _, name := range metrics {
			row = append(row, Text(e.Metrics[name]))
		}
		seconds := ""
		if d, known := Duration(e); known {
			seconds = fmt.Sprintf("%.1f", d.Seconds())
		}
		if row = append(row, seconds, e.Reason, e.OutputDir); tooMany {
			row = append(row, otherMetrics(e, metrics))
		}
		rows = append(rows, row)
	}
	return WriteCSV(w, rows)
}

// commonMetrics returns the names of all, starting with those that most experiments have.
func commonMetrics(job client.Job) []string {
	counts := map[string]int{}
	for _, e := range job.Experiments {
		for name := range e.Metrics {
			counts[name]++
		}
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}

// otherMetrics returns those that have no column, as a JSON object.
func otherMetrics(e client.Experiment, columns []string) string {
	others := map[string]any{}
	for name, value := range e.Metrics {
		if _, found := slices.BinarySearch(columns, name); !found {
			others[name] = value
		}
	}
	text, _ := json.Marshal(others) // they came as JSON
	return string(text)
}

// Headings returns those of a sweep's table, no two alike. A parameter or metric whose name is
// taken by a fixed column, or a metric whose name is a parameter's, is called params.NAME or metrics.NAME.
func Headings(before, params, metrics, after []string) []string {
	headings, taken := slices.Concat(before, params, metrics, after), map[string]bool{}
	for _, name := range slices.Concat(before, after) {
		taken[name] = true
	}
	var repeated []int
	for i := len(before); i < len(headings)-len(after); i++ {
		if taken[asText(headings[i])] {
			repeated = append(repeated, i)
		}
		taken[asText(headings[i])] = true
	}
	for _, i := range repeated {
		prefix := "metrics."
		if i < len(before)+len(params) {
			prefix = "params."
		}
		for taken[asText(headings[i])] {
			headings[i] = prefix + headings[i]
		}
		taken[asText(headings[i])] = true
	}
	return headings
}

// afterSeparator finds a formula for a spreadsheet that splits at semicolons or tabs, as many outside the US do.
var afterSeparator = regexp.MustCompile(`([;\t\n])([=+@-])`)

// WriteCSV writes cells that stay text in a spreadsheet, and on a terminal.
func WriteCSV(w io.Writer, rows [][]string) error {
	for _, row := range rows {
		for i, cell := range row {
			row[i] = asText(cell)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func asText(cell string) string {
	text := afterSeparator.ReplaceAllString(tty.Defuse(cell, tty.Spell), "$1'$2")
	if isFormula(cell) {
		return "'" + text
	}
	return text
}

// isFormula reports whether a spreadsheet might run a cell. Some trim it first, and some take the full-width signs.
func isFormula(cell string) bool {
	_, number := finite(cell)
	return !number && strings.IndexAny(strings.TrimLeftFunc(cell, unicode.IsSpace), "=+-@＝＋－＠") == 0
}
