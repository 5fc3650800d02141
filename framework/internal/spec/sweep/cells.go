package sweep

import (
	"regexp"
	"slices"
	"strings"
)

var (
	commaNumber = regexp.MustCompile(`^[+-]?\d[\d. \x{a0}\x{202f}]*,\d[\d.]*([eE][+-]?\d+)?$`)
	// inPlaceOfNumber are words that programs take where a number could stand.
	inPlaceOfNumber = []string{"", "none", "null", "auto", "default", "inf", "true", "false", "off"}
)

// warnOfOddCells warns of cells that may not be meant as values, such as a row of totals. They are passed on all the same.
func (t *table) warnOfOddCells(header row, rows []row) {
	for i, name := range header.cells {
		if name == "" {
			continue
		}
		var words []row
		numbers, warned := 0, false
		for _, r := range rows {
			v := t.cell(r.line, name, r.cells[i])
			if _, isNumber := v.AsNumber(); isNumber {
				numbers++
			} else if commaNumber.MatchString(r.cells[i]) {
				if !warned {
					v.Warn(v.Describe() + " is passed as written, comma and all; if this column contains numbers, write them with a decimal point and no grouping")
				}
				warned = true
			} else if !slices.Contains(inPlaceOfNumber, strings.ToLower(r.cells[i])) {
				words = append(words, r)
			}
		}
		const remove = "; its row runs as an experiment, so remove it if it contains units, totals or a note"
		last := rows[len(rows)-1]
		if len(words) == 1 && numbers > 1 {
			v := t.cell(words[0].line, name, words[0].cells[i])
			v.Warn(v.Describe() + " is the only text in a column of numbers" + remove)
		} else if v := t.cell(last.line, name, last.cells[i]); v.Is("total") {
			v.Warn(v.Describe() + " ends the table" + remove)
		}
	}
}
