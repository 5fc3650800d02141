package spec

import (
	"errors"
	"fmt"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/jobfile"
)

// CheckImage returns why Docker would not take name for an image, with the fix, or nil.
func CheckImage(name string) error {
	if problem := jobfile.ImageProblem(name); problem != "" {
		return fmt.Errorf("%s %s; %s", diag.Quote(name), problem, jobfile.ImageFix)
	}
	return nil
}

// CheckSettings gives settings that came from elsewhere than a file the checks
// that a job gets, and returns them less what a job would lose, with a warning for each.
func CheckSettings(source string, given Settings) (Settings, []string, error) {
	text := func(key, value string) *doc.Node { return &doc.Node{Kind: doc.String, Key: key, Text: value} }
	object := func(members ...*doc.Node) *doc.Node { return &doc.Node{Kind: doc.Object, Children: members} }
	volumes, parameters := &doc.Node{Kind: doc.List, Key: "volume"}, &doc.Node{Kind: doc.List, Key: "dockerParameter"}
	for _, v := range given.Volumes {
		mode := "RW"
		if v.ReadOnly {
			mode = "RO"
		}
		volumes.Children = append(volumes.Children, object(text("hostPath", v.HostPath), text("containerPath", v.ContainerPath), text("mode", mode)))
	}
	for _, p := range given.Parameters {
		parameters.Children = append(parameters.Children, object(text("key", p.Key), text("value", p.Value)))
	}
	report := diag.NewReport(source)
	root := doc.Root(object(volumes, parameters, text("image", given.Image), text("defaultImage", given.DefaultImage)), report)
	checked := jobfile.ReadSettings(root.Peek(volumes.Key), root.Peek(parameters.Key), nil)
	checked.Image, checked.DefaultImage = jobfile.ReadImage(root.Peek("image")), jobfile.ReadImage(root.Peek("defaultImage"))
	return checked, report.Warnings(), report.Err()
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
	constraints := jobfile.ReadConstraints(doc.Root(tree, report))
	if invalid := (*Error)(nil); errors.As(report.Err(), &invalid) {
		first := invalid.Problems[0]
		return nil, fmt.Errorf("the constraint %.80q: %s; %s", lists[first.Line-1], first.Message, first.Fix)
	}
	return constraints, nil
}
