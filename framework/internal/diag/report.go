package diag

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Report shows this many of the earliest findings, and counts the rest.
const (
	MaxProblems = 50
	MaxWarnings = 1000
)

// Pos is a place in a file. Both numbers count from 1; the zero Pos is the whole file.
type Pos struct {
	Line, Column int
}

// Report collects the problems and warnings of one file, in any order. It keeps one of each, however often a value is read.
type Report struct {
	file               string
	problems, warnings *findings
	// terms, if set, rewrites each message and fix.
	terms *strings.Replacer

	// OnKnown, if set, hears of each key that a reader knows in the object at a path.
	// The schema and the reference are checked against it.
	OnKnown func(path, key string)
}

// NewReport returns an empty report on the named file.
func NewReport(file string) *Report {
	return &Report{
		file:     file,
		problems: &findings{noun: "problems", limit: MaxProblems, order: map[finding]int{}},
		warnings: &findings{noun: "warnings", limit: MaxWarnings, order: map[finding]int{}},
	}
}

// On returns a report on another file, whose findings join r's.
func (r *Report) On(file string) *Report {
	return &Report{file: file, problems: r.problems, warnings: r.warnings}
}

// InTerms returns a report whose findings join r's after terms has rewritten them, for a file that was translated.
func (r *Report) InTerms(terms *strings.Replacer) *Report {
	other := r.On(r.file)
	other.terms = terms
	return other
}

func (r *Report) finding(at Pos, field, message, fix string) finding {
	if r.terms != nil {
		message, fix = r.terms.Replace(message), r.terms.Replace(fix)
	}
	return finding{Problem{File: r.file, Line: at.Line, Field: field, Message: message, Fix: fix}, at.Column}
}

// Refuse records a reason not to run the file.
func (r *Report) Refuse(at Pos, field, message, fix string) {
	r.problems.add(r.finding(at, field, message, fix))
}

// RefuseValue is Refuse for a value of the wrong type, or out of range.
func (r *Report) RefuseValue(at Pos, field, message, fix string) {
	problem := r.finding(at, field, message, fix)
	problem.BadValue = true
	r.problems.add(problem)
}

// Warn records something that will not happen as the file's author may expect.
func (r *Report) Warn(at Pos, field, message string) {
	r.warnings.add(r.finding(at, field, message, ""))
}

// Problems counts the reasons not to run the file.
func (r *Report) Problems() int { return len(r.problems.order) }

// Err returns an *Error, or nil if nothing was refused.
func (r *Report) Err() error {
	if len(r.problems.order) == 0 {
		return nil
	}
	return &Error{Problems: r.problems.list(r.file)}
}

// Warnings returns one line for each warning, in file order.
func (r *Report) Warnings() []string {
	var lines []string
	for _, w := range r.warnings.list(r.file) {
		lines = append(lines, w.String())
	}
	return lines
}

type finding struct {
	Problem
	column int
}

type findings struct {
	noun  string
	limit int
	// order numbers the findings as they came.
	order map[finding]int
}

func (f *findings) add(one finding) {
	if _, seen := f.order[one]; !seen {
		f.order[one] = len(f.order)
	}
}

func (f *findings) list(file string) []Problem {
	all := slices.SortedFunc(maps.Keys(f.order), func(a, b finding) int {
		if byPlace := cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.column-b.column); byPlace != 0 {
			return byPlace
		}
		return f.order[a] - f.order[b]
	})
	var list []Problem
	for _, one := range all[:min(len(all), f.limit)] {
		list = append(list, one.Problem)
	}
	if len(all) > f.limit {
		list = append(list, Problem{File: file, Message: fmt.Sprintf("only the first %d of %d %s are shown", f.limit, len(all), f.noun)})
	}
	return list
}
