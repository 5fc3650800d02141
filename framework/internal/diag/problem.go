// Package diag collects what is wrong with a file, and explains it to its author.
package diag

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Problem is one reason to refuse a file.
type Problem struct {
	File string
	// Line counts from 1. It is 0 for a problem of the whole file.
	Line int
	// Field is a path such as container.volumes[0].mode, or empty.
	Field   string
	Message string
	Fix     string
	// BadValue is set if the field's value has the wrong type, or is out of range.
	BadValue bool
}

// String returns "file:line: field: message; fix", less the parts that are missing.
func (p Problem) String() string {
	s := p.File
	if !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		s = strconv.Quote(s)
	}
	if p.Line > 0 {
		s += fmt.Sprintf(":%d", p.Line)
	}
	if p.Field != "" {
		s += ": " + p.Field
	}
	s += ": " + p.Message
	if p.Fix != "" {
		s += "; " + p.Fix
	}
	return s
}

// Error lists the problems of a refused file, in file order.
type Error struct {
	Problems []Problem
}

// Error returns one line for each problem.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Quote makes text from a file fit to print: quoted, escaped and short.
func Quote(s string) string {
	const maxRunes = 80
	if short := fmt.Sprintf("%.*s", maxRunes, s); short != s {
		s = short + "…"
	}
	return strconv.Quote(s)
}
