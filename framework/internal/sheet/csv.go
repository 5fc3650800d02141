package sheet

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// WriteExperiments writes a sweep's results as CSV, with every value in full.
func WriteExperiments(w io.Writer, job client.Job) error {
	if job.Experiments == nil {
		return fmt.Errorf("job %s is not a sweep, so it has no experiments to list", job.ID)
	}
	metrics := MetricNames(job)
	rows := [][]string{slices.Concat([]string{"experiment", "state"}, job.Parameters, metrics, []string{"seconds", "reason", "outputDir"})}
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
		rows = append(rows, append(row, seconds, e.Reason, e.OutputDir))
	}
	return WriteCSV(w, rows)
}

// afterSeparator finds a formula for a spreadsheet that splits at semicolons or tabs, as many outside the US do.
var afterSeparator = regexp.MustCompile(`([;\t\n])([=+@-])`)

// WriteCSV writes cells that stay text in a spreadsheet, and on a terminal.
func WriteCSV(w io.Writer, rows [][]string) error {
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = afterSeparator.ReplaceAllString(tty.Defuse(cell, tty.Spell), "$1'$2"); isFormula(cell) {
				row[i] = "'" + row[i]
			}
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// isFormula reports whether a spreadsheet might run a cell. Some trim it first, and some take the full-width signs.
func isFormula(cell string) bool {
	_, number := finite(cell)
	return !number && strings.IndexAny(strings.TrimLeftFunc(cell, unicode.IsSpace), "=+-@＝＋－＠") == 0
}
