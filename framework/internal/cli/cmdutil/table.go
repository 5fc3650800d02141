package cmdutil

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// stateStyles colours the first word of a cell under STATE, HEALTH or RESULT.
var stateStyles = map[string]tty.Style{
	"succeeded": tty.Green, "finished": tty.Green, "ready": tty.Green, "ok": tty.Green, "free": tty.Green,
	"running": tty.Cyan, "held": tty.Cyan, "busy": tty.Cyan,
	"queued": tty.Yellow, "deferred": tty.Yellow, "staging": tty.Yellow, "starting": tty.Yellow, "killed": tty.Yellow, "idle": tty.Yellow,
	"suspect": tty.Yellow, "disabled": tty.Yellow, "locked": tty.Yellow, "unconfirmed": tty.Yellow, "occupied": tty.Yellow,
	"failed": tty.Red, "lost": tty.Red, "unreachable": tty.Red, "quarantined": tty.Red, "missing": tty.Red, "faulty": tty.Red, "unusable": tty.Red,
}

// Table is a header, and the rows under it.
type Table [][]string

// Row adds a row.
func (t *Table) Row(cells ...string) { *t = append(*t, slices.Clone(cells)) }

// DropIfEmpty removes the column with that heading if it has nothing but hyphens.
func (t Table) DropIfEmpty(heading string) {
	column := slices.Index(t[0], heading)
	if !slices.ContainsFunc(t[1:], func(row []string) bool { return row[column] != "-" }) {
		for i := range t {
			t[i] = slices.Delete(t[i], column, column+1)
		}
	}
}

// Print aligns the columns by the width that their text takes on a terminal.
func (t Table) Print(w io.Writer) {
	const gap = 2
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for c := range row {
			row[c] = Printable(row[c])
			widths[c] = max(widths[c], tty.Width(row[c]))
		}
	}
	for r, row := range t {
		var line strings.Builder
		for c, cell := range row {
			line.WriteString(t.style(r, c).On(w, cell))
			line.WriteString(strings.Repeat(" ", widths[c]-tty.Width(cell)+gap))
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}

func (t Table) style(row, column int) tty.Style {
	switch header := t[0][column]; {
	case row == 0:
		return tty.Bold
	case header == "STATE" || header == "HEALTH" || header == "RESULT":
		word, _, _ := strings.Cut(t[row][column], " ")
		return stateStyles[word]
	}
	return tty.Plain
}

// Counted writes a number with its noun, as in "1 file" and "2 files".
func Counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
