package sweep

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const separators = ",;\t|"

// separatorLine is how Excel is told a file's separator.
var separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;\t|: ])"?[,;\t ]*$`)

// row is a line of a table that is not empty.
type row struct {
	line  int
	cells []string
}

// table reads a header of names, and under it a row for each experiment.
type table struct {
	report    *diag.Report
	separator rune
}

func readCSV(text string, report *diag.Report) Plan {
	t := table{report: report}
	lines := strings.Split(text, "\n")
	t.skipToHeader(lines)
	rows, ok := t.split(lines)
	if !ok {
		return nil
	}
	whole := t.cell(0, "", "")
	if len(rows) < 2 {
		whole.Refuse("the sweep has no experiments", "write the parameters' names in the first row, and an experiment in each row under it")
		return nil
	}
	header := rows[0]
	header.cells = header.cells[:width(header.cells)]
	if !t.checkSize(header, len(rows)-1) || !t.checkHeader(header) {
		return nil
	}
	var factor Factor
	for _, r := range rows[1:] {
		if !t.checkRow(header, r) {
			continue
		}
		var set []job.Param
		for i, name := range header.cells {
			if name != "" {
				set = append(set, ReadParam(name, t.cell(r.line, name, r.cells[i])))
			}
		}
		factor = append(factor, set)
	}
	if len(factor) < len(rows)-1 {
		return nil
	}
	t.warnOfOddCells(header, rows[1:])
	return Plan{factor}.warnRepeats(whole)
}

// cell returns a value whose messages name a line and a column.
func (t *table) cell(line int, column, text string) doc.Value {
	node := &doc.Node{Kind: doc.String, Pos: diag.Pos{Line: line}, Key: column, Text: text}
	if column == "" {
		return doc.Root(node, t.report)
	}
	return doc.Root(&doc.Node{Kind: doc.Object, Children: []*doc.Node{node}}, t.report).Peek(column)
}

// skipToHeader blanks the lines above the header, and learns the separator. No name can contain a separator, so the header shows which it is.
func (t *table) skipToHeader(lines []string) {
	for i, line := range lines {
		bare := strings.Trim(line, separators+`" `+"\u00a0")
		if match := separatorLine.FindStringSubmatch(line); match != nil {
			t.separator = rune(match[1][0])
		} else if bare != "" && bare[0] != '#' {
			if t.separator == 0 {
				t.separator = separatorOf(line)
			}
			return
		}
		lines[i] = ""
	}
}

// separatorOf prefers the others to a tab, which may only align them.
func separatorOf(header string) rune {
	for _, separator := range ",;|\t" {
		if strings.ContainsRune(header, separator) {
			return separator
		}
	}
	return ','
}

// split returns the rows. Space around a cell is dropped unless it is inside quotes.
func (t *table) split(lines []string) ([]row, bool) {
	reader := csv.NewReader(strings.NewReader(strings.Join(lines, "\n")))
	reader.FieldsPerRecord = -1
	if t.separator != 0 {
		reader.Comma = t.separator
	}
	reader.TrimLeadingSpace = reader.Comma != '\t' && reader.Comma != ' '
	var rows []row
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, true
		}
		if invalid, ok := errors.AsType[*csv.ParseError](err); ok {
			t.cell(invalid.StartLine, "", "").Refuse("a double quote in this row is out of place or never closed",
				`put the whole cell in double quotes, and write each one inside it twice ("")`)
			return nil, false
		}
		for i := range cells {
			line, column := reader.FieldPos(i)
			if text := lines[line-1]; column > len(text) || text[column-1] != '"' {
				cells[i] = strings.TrimSpace(cells[i])
			}
		}
		if width(cells) > 0 {
			line, _ := reader.FieldPos(0)
			if rows = append(rows, row{line, cells}); len(rows)-1 > MaxExperiments {
				refuseTooMany(t.cell(line, "", ""))
				return nil, false
			}
		}
	}
}

// checkSize refuses a table that is too large, before its cells become parameters.
func (t *table) checkSize(header row, experiments int) bool {
	names, size := 0, 0
	for _, name := range header.cells {
		if name != "" {
			names, size = names+1, size+len(name)
		}
	}
	at := t.cell(header.line, "", "")
	return checkNames(at, names) && checkBytes(at, size*experiments)
}

func (t *table) checkHeader(header row) bool {
	at, ok := t.cell(header.line, "", ""), true
	seen := map[string]bool{}
	for i, cell := range header.cells {
		name := strings.TrimSpace(cell)
		header.cells[i] = name
		switch {
		case name == "":
		case !variableName.MatchString(name) && (name[0] >= '0' && name[0] <= '9' || width(header.cells) == 1):
			at.Refuse("the first row must name the parameters, and "+diag.Quote(name)+" cannot name a variable",
				"start with a row such as LR,BATCH_SIZE, with any title above it behind a #")
			return false
		case seen[name]:
			at.Refuse("two columns are named "+diag.Quote(name), "give each its own name")
			ok = false
		default:
			ok = CheckName(at, name) && ok
		}
		seen[name] = true
	}
	return ok
}

// width counts a row's cells up to the last that is filled.
func width(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}

func (t *table) checkRow(header, r row) bool {
	at, columns := t.cell(r.line, "", ""), width(header.cells)
	switch {
	case len(r.cells) < columns:
		at.Refuse(fmt.Sprintf("this row ends after cell %d, and line %d names %d columns", len(r.cells), header.line, columns),
			fmt.Sprintf("give every column a cell, even an empty one, with %q between them; or remove the row", t.separator))
		return false
	case width(r.cells) > columns:
		at.Refuse(fmt.Sprintf("this row has %d cells, and the names on line %d end after column %d", width(r.cells), header.line, columns),
			fmt.Sprintf("name every column in the first row, write decimals with a point, and put a value that contains %q in double quotes", t.separator))
		return false
	case slices.Equal(r.cells[:columns], header.cells[:columns]):
		at.Refuse("this row repeats the names", "remove it")
		return false
	}
	for i, name := range header.cells[:columns] {
		if name == "" && r.cells[i] != "" {
			t.cell(header.line, "", "").Refuse(fmt.Sprintf("column %d has values but no name", i+1), "name it, or remove it (with pandas, index=False)")
			return false
		}
	}
	return true
}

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
