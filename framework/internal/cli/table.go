package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// stateStyles colours the first word of a cell under STATE, HEALTH or RESULT.
var stateStyles = map[string]tty.Style{
	"succeeded": tty.Green, "finished": tty.Green, "ok": tty.Green, "free": tty.Green,
	"running": tty.Cyan, "held": tty.Cyan, "busy": tty.Cyan,
	"queued": tty.Yellow, "staging": tty.Yellow, "starting": tty.Yellow, "killed": tty.Yellow, "idle": tty.Yellow,
	"suspect": tty.Yellow, "disabled": tty.Yellow, "locked": tty.Yellow, "unconfirmed": tty.Yellow, "occupied": tty.Yellow,
	"failed": tty.Red, "lost": tty.Red, "unreachable": tty.Red, "quarantined": tty.Red, "missing": tty.Red, "faulty": tty.Red, "unusable": tty.Red,
}

// table aligns columns by the width that their text takes on a terminal.
type table struct {
	w      io.Writer
	rows   [][]string
	widths []int
}

func newTable(w io.Writer, header ...string) *table {
	t := &table{w: w}
	t.row(header...)
	return t
}

func (t *table) row(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		row[i] = printable(cell)
		t.widths[i] = max(t.widths[i], tty.Width(row[i]))
	}
	t.rows = append(t.rows, row)
}

func (t *table) flush() {
	const gap = 2
	for r, row := range t.rows {
		var line strings.Builder
		for c, cell := range row {
			line.WriteString(t.style(r, c).On(t.w, cell))
			line.WriteString(strings.Repeat(" ", t.widths[c]-tty.Width(cell)+gap))
		}
		fmt.Fprintln(t.w, strings.TrimRight(line.String(), " "))
	}
}

func (t *table) style(row, column int) tty.Style {
	header := t.rows[0]
	switch {
	case row == 0:
		return tty.Bold
	case column < len(header) && (header[column] == "STATE" || header[column] == "HEALTH" || header[column] == "RESULT"):
		word, _, _ := strings.Cut(t.rows[row][column], " ")
		return stateStyles[word]
	}
	return tty.Plain
}

// printable makes one line of text that cannot steer the terminal.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteString(tty.Spell(r))
		}
	}
	return out.String()
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// counted writes a number with its noun, as in "1 file" and "2 files".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
