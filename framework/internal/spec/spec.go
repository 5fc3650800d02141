// Package spec turns job files into job specs.
//
// Reading has two stages. Package doc parses the text into a tree that knows
// its lines, whatever the notation; a dialect, such as package marathon, then
// reads jobs from the tree. Both report to package diag and carry on, so that
// one pass finds everything that is wrong with a file.
package spec

import (
	"fmt"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/diag"
	"github.com/tfmesos/tfmesos/framework/internal/spec/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/marathon"
)

// MaxFileSize is the size in bytes of the largest file that Parse reads.
const MaxFileSize = 4 << 20

// Result is what a job file holds.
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
	Settings = marathon.Settings
)

// Parse reads the jobs in data, which messages call name. Any error is an
// *Error. A refused file yields no jobs, but still yields its warnings.
func Parse(name string, data []byte) (Result, error) { return ParseWith(name, data, Settings{}) }

// ParseWith is Parse with settings, which must have passed CheckSettings or come from a config file.
func ParseWith(name string, data []byte, settings Settings) (Result, error) {
	report := diag.NewReport(name)
	jobs := read(data, settings, report)
	if err := report.Err(); err != nil {
		return Result{Warnings: report.Warnings()}, err
	}
	return Result{Jobs: jobs, Warnings: report.Warnings()}, nil
}

func read(data []byte, settings Settings, report *diag.Report) []job.Spec {
	if len(data) > MaxFileSize {
		report.Refuse(diag.Pos{}, "", fmt.Sprintf("the file is larger than %d MiB", MaxFileSize>>20),
			"check that it is a job file; split many jobs over several files, and bring in data with fetch or a volume")
		return nil
	}
	text, ok := doc.Decode(data, report)
	if !ok || refuseYAML(text, report) {
		return nil
	}
	tree, ok := doc.ParseJSON(text, report)
	if !ok {
		return nil
	}
	root := doc.Root(tree, report)
	if refuseForeign(root) {
		return nil
	}
	return marathon.Read(root, settings)
}
