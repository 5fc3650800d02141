package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Report keeps this many of the earliest findings, and counts the rest.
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
		problems: &findings{noun: "problems", limit: MaxProblems, seen: map[finding]bool{}},
		warnings: &findings{noun: "warnings", limit: MaxWarnings, seen: map[finding]bool{}},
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

// Know passes keys on to OnKnown.
func (r *Report) Know(path string, keys []string) {
	if r.OnKnown == nil {
		return
	}
	for _, key := range keys {
		r.OnKnown(path, key)
	}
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

// Err returns an *Error, or nil if nothing was refused.
func (r *Report) Err() error {
	if r.problems.total == 0 {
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
	noun         string
	limit, total int
	kept         []finding
	seen         map[finding]bool
}

func (f *findings) add(one finding) {
	if f.seen[one] {
		return
	}
	f.seen[one] = true
	f.total++
	if f.kept = append(f.kept, one); len(f.kept) >= 2*f.limit {
		f.keepEarliest()
	}
}

func (f *findings) keepEarliest() {
	slices.SortStableFunc(f.kept, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.column, b.column))
	})
	f.kept = f.kept[:min(len(f.kept), f.limit)]
}

func (f *findings) list(file string) []Problem {
	f.keepEarliest()
	var list []Problem
	for _, one := range f.kept {
		list = append(list, one.Problem)
	}
	if f.total > f.limit {
		list = append(list, Problem{File: file, Message: fmt.Sprintf("only the first %d of %d %s are shown", f.limit, f.total, f.noun)})
	}
	return list
}
