package sweep

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

// MaxFileSize is the size in bytes of the largest sweep file.
const MaxFileSize = 4 << 20

// File contains a sweep as CSV, JSON Lines, JSON or YAML.
type File struct {
	// Name is for messages.
	Name string
	Data []byte
}

// workbookMarks start the files of Excel, Numbers and LibreOffice.
var workbookMarks = []string{"PK\x03\x04", "\xd0\xcf\x11\xe0"}

// Read tells the format from the contents.
func (f File) Read(report *diag.Report) Plan {
	report = report.On(f.Name)
	switch {
	case len(f.Data) > MaxFileSize:
		report.Refuse(diag.Pos{}, "", fmt.Sprintf("the file is larger than %d MiB", MaxFileSize>>20), "check that it lists parameters, and not data")
		return nil
	case slices.Contains(workbookMarks, string(f.Data[:min(4, len(f.Data))])):
		report.Refuse(diag.Pos{}, "", "this is a workbook or an archive, not text", `save the sheet as "CSV UTF-8"`)
		return nil
	}
	text, ok := doc.Decode(f.Data, report)
	if !ok {
		return nil
	}
	var tree *doc.Node
	switch first := firstLine(text); {
	case first == "":
		tree = &doc.Node{Kind: doc.List}
	case doc.IsYAML(f.Name, text) && !strings.EqualFold(path.Ext(f.Name), ".csv") && strings.Contains(text, ":"):
		tree, ok = doc.ParseYAML(text, report)
	case first[0] == '{' && f.isJSONLines(text, first):
		if hasTooManyLines(text) {
			refuseTooMany(doc.Root(&doc.Node{}, report))
			return nil
		}
		tree, ok = doc.ParseJSONLines(text, report)
	case first[0] == '{', first[0] == '[', strings.HasPrefix(first, "/*"), strings.HasPrefix(first, "```"):
		tree, ok = doc.ParseJSON(text, report)
	default:
		return readCSV(text, report)
	}
	if !ok {
		return nil
	}
	return Read(doc.Root(tree, report))
}

// firstLine returns the first line that is neither blank nor a comment, trimmed.
func firstLine(text string) string {
	for line := range strings.Lines(text) {
		if !doc.Blank(line) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

// hasTooManyLines counts the sets of JSON Lines, before any is parsed.
func hasTooManyLines(text string) bool {
	sets := 0
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "{") {
			sets++
		}
	}
	return sets > MaxExperiments
}

// isJSONLines tells several objects from one, which is a grid unless the file's name says otherwise.
func (f File) isJSONLines(text, first string) bool {
	if extension := strings.ToLower(path.Ext(f.Name)); extension == ".jsonl" || extension == ".ndjson" {
		return true
	}
	_, rest, _ := strings.Cut(text, first)
	return strings.HasPrefix(firstLine(rest), "{")
}
