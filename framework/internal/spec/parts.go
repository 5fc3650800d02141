package spec

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec/jobfile"
	"github.com/tfmesos/tfmesos/framework/internal/spec/task"
)

// CheckImage returns why Docker would not take name for an image, with the fix, or nil.
func CheckImage(name string) error {
	if problem := task.ImageProblem(name); problem != "" {
		return fmt.Errorf("%s %s; %s", diag.Quote(name), problem, task.ImageFix)
	}
	return nil
}

// CheckPrefix returns why text cannot be the Prefix of Overrides, with the fix, or nil.
func CheckPrefix(text string) error { return jobfile.CheckPrefix(text) }

// ParseSettings reads the settings in a request's query. They get the checks that
// a job's own do, and what a job would lose is left out with a warning.
func ParseSettings(query url.Values) (Settings, []string, error) {
	text := func(key, value string) *doc.Node { return &doc.Node{Kind: doc.String, Key: key, Text: value} }
	object := func(members ...*doc.Node) *doc.Node { return &doc.Node{Kind: doc.Object, Children: members} }
	report := diag.NewReport("query")
	volumes, parameters := &doc.Node{Kind: doc.List, Key: "volume"}, &doc.Node{Kind: doc.List, Key: "dockerParameter"}
	for _, volume := range query["volume"] {
		parts := strings.Split(volume, ":")
		mode := "RW"
		if len(parts) > 2 {
			mode = strings.ToUpper(strings.Join(parts[2:], ":"))
		}
		if len(parts) < 2 || parts[0] == "" || mode != "RO" && mode != "RW" {
			report.Refuse(diag.Pos{}, volumes.Key, diag.Quote(volume)+" is not a volume", "write HOST_PATH:CONTAINER_PATH, with :RO to make it read-only")
			return Settings{}, nil, report.Err()
		}
		volumes.Children = append(volumes.Children, object(text("hostPath", parts[0]), text("containerPath", parts[1]), text("mode", mode)))
	}
	for _, parameter := range query["dockerParameter"] {
		key, value, _ := strings.Cut(parameter, "=")
		parameters.Children = append(parameters.Children, object(text("key", key), text("value", value)))
	}
	root := doc.Root(object(volumes, parameters, text("image", query.Get("image")), text("defaultImage", query.Get("defaultImage"))), report)
	checked := task.ReadSettings(root.Peek(volumes.Key), root.Peek(parameters.Key), nil)
	checked.Image, checked.DefaultImage = task.ReadImage(root.Peek("image")), task.ReadImage(root.Peek("defaultImage"))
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
	constraints := task.ReadConstraints(doc.Root(tree, report))
	if invalid, ok := errors.AsType[*Error](report.Err()); ok {
		first := invalid.Problems[0]
		return nil, fmt.Errorf("the constraint %.80q: %s; %s", lists[first.Line-1], first.Message, first.Fix)
	}
	return constraints, nil
}
