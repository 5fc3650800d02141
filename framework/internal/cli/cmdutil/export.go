package cmdutil

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// WriteJSON writes a value as indented JSON that cannot steer a terminal.
func WriteJSON(w io.Writer, value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return WriteJSONText(w, text.String())
}

// WriteJSONText escapes the control characters that JSON allows as they are, but a terminal obeys.
func WriteJSONText(w io.Writer, text string) error {
	_, err := io.WriteString(w, respell(text, steers, func(r rune) string { return fmt.Sprintf(`\u%04x`, r) }))
	return err
}

// afterSeparator finds a formula for a spreadsheet that splits at semicolons or tabs, as many outside the US do.
var afterSeparator = regexp.MustCompile(`([;\t\n])([=+@-])`)

// WriteCSV writes cells that stay text in a spreadsheet, and on a terminal.
func WriteCSV(w io.Writer, rows [][]string) error {
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = afterSeparator.ReplaceAllString(respell(cell, steers, tty.Spell), "$1'$2"); isFormula(cell) {
				row[i] = "'" + row[i]
			}
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// isFormula reports whether a spreadsheet might run a cell. Some trim it first, and some take the full-width signs.
func isFormula(cell string) bool {
	_, number := Finite(cell)
	return !number && strings.IndexAny(strings.TrimLeftFunc(cell, unicode.IsSpace), "=+-@＝＋－＠") == 0
}

// Printable makes one line of text that cannot steer the terminal.
func Printable(text string) string {
	return respell(text, func(r rune) bool { return !unicode.IsPrint(r) }, func(r rune) string {
		if unicode.IsSpace(r) {
			return " "
		}
		return tty.Spell(r)
	})
}

// steers reports whether a character, other than a newline or a tab, would steer a terminal.
func steers(r rune) bool { return tty.Steers(r) && r != '\n' && r != '\t' }

// respell replaces each unsafe character with its spelling.
func respell(text string, unsafe func(rune) bool, spell func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if unsafe(r) {
			out.WriteString(spell(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Finite returns the number that text spells, unless that is none, NaN or infinite.
func Finite(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}
