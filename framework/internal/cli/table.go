package cli

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// table aligns columns.
type table struct {
	w       io.Writer
	aligned bytes.Buffer
	columns *tabwriter.Writer
}

func newTable(w io.Writer, header ...string) *table {
	t := &table{w: w}
	t.columns = tabwriter.NewWriter(&t.aligned, 0, 0, 2, ' ', 0)
	t.row(header...)
	return t
}

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	fmt.Fprintln(t.columns, strings.Join(cells, "\t"))
}

func (t *table) flush() {
	_ = t.columns.Flush() // into memory
	for line := range strings.Lines(t.aligned.String()) {
		fmt.Fprintln(t.w, strings.TrimRight(line, " \n"))
	}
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
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
