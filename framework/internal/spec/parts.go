package spec

import (
	"errors"
	"fmt"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/diag"
	"github.com/tfmesos/tfmesos/framework/internal/spec/doc"
	"github.com/tfmesos/tfmesos/framework/internal/spec/marathon"
)

// CheckImage returns why Docker would not take name for an image, with the fix, or nil.
func CheckImage(name string) error {
	if problem := marathon.ImageProblem(name); problem != "" {
		return fmt.Errorf("%s %s; %s", diag.Quote(name), problem, marathon.ImageFix)
	}
	return nil
}

// ParseConstraints reads constraints that come without a job file, each as a field, an operator and perhaps a value.
func ParseConstraints(lists [][]string) ([]job.Constraint, error) {
	tree := &doc.Node{Kind: doc.List}
	for i, words := range lists {
		// Each has a line of its own, by which a problem finds its constraint.
		at := diag.Pos{Line: i + 1}
		list := &doc.Node{Kind: doc.List, Pos: at}
		for _, word := range words {
			list.Children = append(list.Children, &doc.Node{Kind: doc.String, Pos: at, Text: word})
		}
		tree.Children = append(tree.Children, list)
	}
	report := diag.NewReport("")
	constraints := marathon.ReadConstraints(doc.Root(tree, report))
	if invalid := (*Error)(nil); errors.As(report.Err(), &invalid) {
		first := invalid.Problems[0]
		return nil, fmt.Errorf("the constraint %.80q: %s; %s", lists[first.Line-1], first.Message, first.Fix)
	}
	return constraints, nil
}
