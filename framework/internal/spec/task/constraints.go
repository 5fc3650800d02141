package task

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	constraintsExample = `[["hostname", "UNIQUE"], ["rack", "LIKE", "a.*"]]`
	maxConstraints     = 1000
	maxPatternLength   = 8192
	// maxPatternsLength bounds a file's patterns together: Unicode classes are slow to compile.
	maxPatternsLength = 64 << 10
)

var (
	operators = []string{
		string(job.Unique), string(job.Cluster), string(job.Like), string(job.Unlike),
		string(job.MaxPer), string(job.GroupBy), string(job.Is),
	}
	// builtInFields are worth a warning when misspelt, since the job would wait for ever.
	// "region" and "zone" are common attributes, so their @ forms are not among them.
	builtInFields = []string{"hostname", "@hostname"}
	countRange    = doc.Range{Min: 1, Max: 1 << 30, Fix: `give a count, such as "2"`}
)

// ReadConstraints reads a list of constraints that is not part of an app.
func ReadConstraints(v doc.Value) []job.Constraint { return new(Reader).readConstraints(v) }

func (r *Reader) readConstraints(v doc.Value) []job.Constraint {
	if v.Len() > maxConstraints { // each is tried on every agent
		v.Refuse(fmt.Sprintf("there are %d constraints, and a task may have %d", v.Len(), maxConstraints), `join those of one field, as in ["hostname", "UNLIKE", "a|b"]`)
		return nil
	}
	var constraints []job.Constraint
	for _, item := range v.Items(constraintsExample) {
		switch {
		case item.Kind() != doc.List:
			// One message is enough for a constraint whose own brackets were left out.
			item.Refuse("each constraint must be a list of its own, not "+item.Describe(), "write constraints like "+constraintsExample)
			return nil
		default:
			constraints = append(constraints, r.readConstraint(item))
		}
	}
	return constraints
}

func (r *Reader) readConstraint(v doc.Value) job.Constraint {
	parts := v.Items("")
	if len(parts) < 2 || v.Len() > 3 || parts[0].Kind() == doc.String && parts[0].Is("") || parts[1].Kind() == doc.String && parts[1].Empty() {
		v.Refuse("a constraint is a field, an operator and at most one value", "write constraints like "+constraintsExample)
		return job.Constraint{}
	}
	field, _ := parts[0].Text()
	c := job.Constraint{Field: strings.TrimSpace(field), Operator: job.Operator(parts[1].Choice("", operators...))}
	if meant := doc.Closest(c.Field, builtInFields); meant != "" && !slices.Contains(builtInFields, c.Field) {
		parts[0].Warn(fmt.Sprintf("%s is taken for the name of an attribute that the machines must have; did you mean %q?", parts[0].Describe(), meant))
	}
	if len(parts) == 2 || parts[2].Kind() == doc.String && parts[2].Empty() {
		switch c.Operator {
		case job.Like, job.Unlike, job.MaxPer, job.Is:
			v.Refuse(string(c.Operator)+" needs a value", "add it as the third item")
		}
		return c
	}
	switch value := parts[2]; c.Operator {
	case job.Unique:
		value.Refuse("UNIQUE takes no value", "remove it, or use MAX_PER to allow several tasks in one place")
	case job.MaxPer, job.GroupBy:
		c.Value = strconv.Itoa(value.Int(1, countRange))
	case job.Like, job.Unlike:
		c.Value, _ = value.Text()
		r.checkPattern(value, c.Value)
	case job.Cluster, job.Is:
		c.Value, _ = value.Text()
	}
	return c
}

// checkPattern refuses a regular expression that Go cannot read, or reads otherwise than Java.
func (r *Reader) checkPattern(v doc.Value, pattern string) {
	if len(pattern) > maxPatternLength {
		v.Refuse(fmt.Sprintf("the pattern is %d bytes long", len(pattern)), fmt.Sprintf("shorten it to %d", maxPatternLength))
		return
	}
	if r.patternBytes > maxPatternsLength {
		return // the file has been refused
	}
	if r.patternBytes += len(pattern); r.patternBytes > maxPatternsLength {
		v.Refuse(fmt.Sprintf("the file's patterns pass %d KiB in all here", maxPatternsLength>>10), "split the jobs over several files")
		return
	}
	if feature := javaOnly(pattern); feature != "" {
		v.Refuse(fmt.Sprintf("%s uses %s, which Java's regular expressions have and Go's do not", v.Describe(), feature),
			"write the pattern without it; UNLIKE excludes what a pattern matches")
		return
	}
	// A pattern must match a whole value, so it has to stay valid between anchors too.
	for _, form := range []string{pattern, "^(?:" + pattern + ")$"} {
		_, err := syntax.Parse(form, syntax.Perl)
		if bad, ok := errors.AsType[*syntax.Error](err); ok {
			v.Refuse(fmt.Sprintf("%s is not a Go regular expression: %s at %s", v.Describe(), bad.Code, diag.Quote(bad.Expr)),
				`correct it; ".*" stands for any text`)
			return
		}
	}
}

// javaOnly names the first feature of pattern that only Java has, or returns "".
func javaOnly(pattern string) string {
	inClass := false
	for i := 0; i < len(pattern); i++ {
		at := func(prefixes ...string) bool {
			return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(pattern[i:], prefix) })
		}
		switch {
		case at(`\Q`):
			literal, _, _ := strings.Cut(pattern[i:], `\E`)
			i += len(literal) + 1
		case at(`\k<`, `\1`, `\2`, `\3`, `\4`, `\5`, `\6`, `\7`, `\8`, `\9`):
			return "a backreference"
		case at(`\p{`, `\P{`):
			class, _, _ := strings.Cut(pattern[i:], "}")
			i += len(class)
		case at(`\`):
			i++
		case inClass && at("[:"):
			name, _, _ := strings.Cut(pattern[i:], ":]")
			i += len(name) + 1
		case inClass && at("&&", "["):
			return "a character class within a class"
		case inClass:
			inClass = !at("]")
		case at("["):
			inClass = true
		case at("(?=", "(?!", "(?<=", "(?<!"):
			return "lookahead or lookbehind"
		case at("(?>"):
			return "an atomic group"
		case at("*+", "++", "?+", "}+"):
			return "a possessive quantifier"
		}
	}
	return ""
}
