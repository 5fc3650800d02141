// Package spec turns job files into job specs.
//
// Reading has two stages. Package doc parses the text into a tree that knows
// its lines, from JSON or YAML; package jobfile then reads jobs from the tree.
// In between, package aws translates AWS's definitions. All report to package diag
// and carry on, so that one pass finds everything that is wrong with a file.
package spec

import (
	_ "embed" // for Schema
	"fmt"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/aws"
	"github.com/tfmesos/tfmesos/framework/internal/spec/jobfile"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
)

// MaxFileSize is the size in bytes of the largest file that Parse reads.
const MaxFileSize = 4 << 20

// Schema is a JSON Schema of a job file in its plain spelling. Tests check it against the
// reader, and write the tables of docs/job-file.md from it.
//
//go:embed job.schema.json
var Schema string

// Result is what a job file contains.
type Result struct {
	Jobs []job.Spec
	// Warnings each name a file, line and field, and say what happens instead.
	Warnings []string
}

type (
	// Error lists the problems of a refused file, in file order.
	Error = diag.Error
	// Problem is one reason to refuse a file.
	Problem = diag.Problem
	// Settings are what a cluster or a command line adds to every job in a file.
	Settings = task.Settings
	// Overrides are what a command line gives in place of a file's own fields.
	Overrides = jobfile.Overrides
)

// Parse reads the jobs in data, which messages call name. Any error is an
// *Error. A refused file yields no jobs, but still yields its warnings.
func Parse(name string, data []byte) (Result, error) {
	return Submission{Name: name, Data: data}.Parse()
}

// Submission is a job file with all that comes with it.
type Submission struct {
	Name      string
	Data      []byte
	Settings  Settings
	Flags     sweep.Flags
	Overrides Overrides
	// Open returns a sweep file that a job names, or an error that says what to do.
	// If it is nil, no job can name one: this package reads no path.
	Open func(name string) (sweep.File, error)
	// Extends is set if the jobs are to extend sweeps. It reports whether one has a sweep to extend.
	Extends func(jobID string) bool
}

// Parse is like the function Parse. The settings must have come from ParseSettings or a config file.
func (s Submission) Parse() (Result, error) {
	report := diag.NewReport(s.Name)
	_, jobs := s.read(report, false)
	if err := report.Err(); err != nil {
		return Result{Warnings: report.Warnings()}, err
	}
	return Result{Jobs: jobs, Warnings: report.Warnings()}, nil
}

// Convert returns the file as a job file in JSON, which Parse reads as the same jobs under any
// settings and flags. It refuses what Parse does, but for a parameter that has no value yet.
func (s Submission) Convert() (file []byte, warnings []string, err error) {
	report := diag.NewReport(s.Name)
	tree, _ := s.read(report, true)
	if err := report.Err(); err != nil {
		return nil, report.Warnings(), err
	}
	return tree.JSON(), report.Warnings(), nil
}

// read returns the jobs, and the tree that they were read from. Both are valid only if nothing was refused.
func (s Submission) read(report *diag.Report, converting bool) (*doc.Node, []job.Spec) {
	options := jobfile.Options{Settings: s.Settings, Extra: s.Flags.Read(report), Overrides: s.Overrides, Open: s.Open, Extends: s.Extends, Converting: converting}
	tree, ok := s.parseText(report)
	if !ok {
		return nil, nil
	}
	root := doc.Root(tree, report)
	if aws.Recognises(root) {
		if tree = aws.Translate(root, s.Name); tree == nil {
			return nil, nil
		}
		root = doc.Root(tree, report.InTerms(aws.Terms))
	} else if refuseForeign(root) {
		return nil, nil
	}
	return tree, jobfile.Read(root, options, report)
}

func (s Submission) parseText(report *diag.Report) (*doc.Node, bool) {
	if len(s.Data) > MaxFileSize {
		report.Refuse(diag.Pos{}, "", fmt.Sprintf("the file is larger than %d MiB", MaxFileSize>>20),
			"check that it is a job file; split many jobs over several files, and bring in data with fetch or a volume")
		return nil, false
	}
	text, ok := doc.Decode(s.Data, report)
	if !ok {
		return nil, false
	}
	parse := doc.ParseJSON
	if doc.IsYAML(s.Name, text) {
		parse = doc.ParseYAML
	}
	if format, fix := foreignText(text); format != "" {
		trial := diag.NewReport(s.Name)
		if tree, ok := parse(text, trial); !ok || !describesJobs(doc.Root(tree, trial)) {
			report.Refuse(diag.Pos{}, "", "this is "+format+", not a job file", fix)
			return nil, false
		}
	}
	return parse(text, report)
}
