package doc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
)

const (
	// MaxYAMLSize is in bytes. The library builds its whole tree before any value can be counted.
	MaxYAMLSize = 1 << 20
	// maxExpandedSize bounds the text that a file's aliases can multiply out to.
	maxExpandedSize = 16 << 20
)

var yamlStart = regexp.MustCompile(`^(---|%YAML|-(\s|$)|([\w$][\w.-]*|"[^"]*"|'[^']*'|<<) *:(\s|$))`)

// IsYAML reports whether text from Decode opens as only YAML does, or is not JSON and has YAML's file name.
func IsYAML(name, text string) bool {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if yamlStart.MatchString(repairYAML(line)) {
			return true
		}
		break
	}
	if extension := strings.ToLower(path.Ext(name)); extension != ".yaml" && extension != ".yml" {
		return false
	}
	_, isJSON := ParseJSON(text, diag.NewReport(name))
	return !isJSON && !Blank(text)
}

// ParseYAML parses text from Decode. Scalars stay as written, so that 1.10, 007 and
// no are not changed on their way to a variable. Several documents become one list.
func ParseYAML(text string, report *diag.Report) (*Node, bool) {
	if len(text) > MaxYAMLSize {
		report.Refuse(diag.Pos{}, "", fmt.Sprintf("the file is larger than %d MiB, the most for YAML", MaxYAMLSize>>20), "split it, or write it as JSON")
		return nil, false
	}
	text = repairYAML(text)
	documents, err := decodeYAML(text)
	if err != nil {
		explainYAML(text, err, report)
		return nil, false
	}
	var e expansion
	var roots []*Node
	for _, document := range documents {
		if root := e.convert(document.Content[0], 0); root.Kind != Null {
			roots = append(roots, root)
		}
	}
	if e.flaw != nil {
		report.Refuse(diag.Pos{Line: e.flaw.Line}, "", e.flaw.Message, e.flaw.Fix)
		return nil, false
	}
	if len(roots) == 1 {
		return roots[0], true
	}
	all := &Node{Kind: List, Pos: diag.Pos{Line: 1, Column: 1}}
	for _, root := range roots {
		if root.Kind == List {
			all.Children = append(all.Children, root.Children...)
		} else {
			all.Children = append(all.Children, root)
		}
	}
	return all, true
}

var (
	// lineStart is what comes before a line's value: its indent, hyphens and key.
	lineStart = regexp.MustCompile(`(?m)^[ \x{a0}-]*([\w.-]+:[ \x{a0}]+)?`)
	// version12 is a directive that the library refuses, though it reads what follows.
	version12 = regexp.MustCompile(`(?m)^%YAML +1\.2\b`)
)

// repairYAML undoes what a copy from a web page does, since YAML would take a no-break space for part of a key.
func repairYAML(text string) string {
	text = version12.ReplaceAllString(text, "%YAML 1.1")
	if !strings.Contains(text, "\u00a0") {
		return text
	}
	return lineStart.ReplaceAllStringFunc(text, func(start string) string { return strings.ReplaceAll(start, "\u00a0", " ") })
}

func decodeYAML(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 {
			documents = append(documents, document)
		}
	}
}

// expansion copies the library's tree with its aliases written out, until the first flaw.
type expansion struct {
	values, size int
	// alias is the outermost one being written out.
	alias *yaml.Node
	flaw  *diag.Problem
}

func (e *expansion) fail(at *yaml.Node, message, fix string) {
	if e.flaw == nil {
		e.flaw = &diag.Problem{Line: cmp.Or(e.alias, at).Line, Message: message, Fix: fix}
	}
}

func (e *expansion) convert(from *yaml.Node, depth int) *Node {
	node := &Node{Pos: diag.Pos{Line: from.Line, Column: from.Column}}
	e.values, e.size = e.values+1, e.size+len(from.Value)
	switch {
	case depth > MaxDepth:
		e.fail(from, fmt.Sprintf("values are nested more than %d deep", MaxDepth), "check that this is the right file, and that no alias stands inside its own anchor")
	case e.values > MaxValues, e.size > maxExpandedSize:
		e.fail(from, fmt.Sprintf("the file has more than %d values or %d MiB, with its aliases written out", MaxValues, maxExpandedSize>>20),
			"split the jobs over several files")
	case from.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, from.Tag):
		e.fail(from, "the tag "+diag.Quote(from.Tag)+" is for another program to fill in, such as CloudFormation",
			"write the value itself, in quotes if it starts with !")
	}
	if e.flaw != nil {
		return node
	}
	switch from.Kind {
	case yaml.AliasNode:
		if e.alias == nil {
			e.alias = from
			defer func() { e.alias = nil }()
		}
		return e.convert(from.Alias, depth)
	case yaml.SequenceNode:
		node.Kind = List
		for _, item := range from.Content {
			node.Children = append(node.Children, e.convert(item, depth+1))
		}
	case yaml.MappingNode:
		node.Kind, node.Children = Object, e.members(from, depth+1)
	default:
		if tag := from.ShortTag(); tag != "!!null" {
			node.Kind, node.Text = cmp.Or(scalarKinds[tag], String), from.Value
		}
	}
	return node
}

var (
	plainTags   = []string{"!!null", "!!bool", "!!int", "!!float", "!!str", "!!timestamp", "!!seq", "!!map", "!!merge"}
	scalarKinds = map[string]Kind{"!!bool": Bool, "!!int": Number, "!!float": Number}
)

// members returns a mapping's members, with those that << merges in. Its own keys win, and then the earlier merge.
func (e *expansion) members(from *yaml.Node, depth int) []*Node {
	var members, merged []*Node
	given := map[string]bool{}
	for pair := range slices.Chunk(from.Content, 2) {
		key, value := pair[0], e.convert(pair[1], depth)
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		e.size += len(key.Value)
		switch {
		case key.Kind != yaml.ScalarNode:
			e.fail(key, "a list or an object stands here as a key, as a template's {{placeholder}} does", "fill in the template first, or put the text in quotes")
		case key.ShortTag() != "!!merge":
			value.Key, value.Pos = key.Value, diag.Pos{Line: pair[0].Line, Column: pair[0].Column}
			members, given[key.Value] = append(members, value), true
		case value.Kind == List:
			merged = append(merged, value.Children...)
		default:
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		if source.Kind != Object {
			e.fail(from, "<< merges only objects", "write it like <<: *defaults")
		}
		members = append(members, slices.DeleteFunc(slices.Clone(source.Children), func(member *Node) bool { return given[member.Key] })...)
		for _, member := range source.Children {
			given[member.Key] = true
		}
	}
	return members
}

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// yamlFixes are chosen by the first of the library's phrases that its message contains.
var yamlFixes = [][2]string{
	{"max depth", "check that this is the right file"},
	{"unknown anchor", "define it first with &name, or put text that starts with * in quotes"},
	{"mapping values are not allowed", `put text that contains ": " in quotes, and line up the keys of one object`},
	{"escape", `in double quotes write a backslash as \\, or use single quotes`},
	{"end of stream", "close the quotes"},
	{"expected ','", "close each [ and {, and put text that starts with one in quotes"},
	{"cannot start any token", "put text that starts with @, % or ` in quotes"},
	{"expected ':'", `write each field as "key: value", with a space after the colon`},
	{"control characters", "delete the invisible character"},
	{"", "line up the keys of one object and the items of one list, and quote a text whole or not at all"},
}

// explainYAML refuses text at the line where it goes wrong. The library names that of the enclosing
// block, or none, so this looks for the shortest run of lines that fails in the same way.
func explainYAML(text string, err error, report *diag.Report) {
	const longestSearched = 64 << 10
	parts := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	lines := strings.SplitAfter(text, "\n")
	if len(text) <= longestSearched {
		line = 1 + sort.Search(len(lines), func(i int) bool {
			_, shorter := decodeYAML(strings.Join(lines[:i+1], ""))
			return shorter != nil && shorter.Error() == err.Error()
		})
	}
	line = min(max(line, 1), len(lines))
	quoted := diag.Quote(parts[2])
	message := "this is not valid YAML: " + quoted[1:len(quoted)-1]
	fix := yamlFixes[slices.IndexFunc(yamlFixes, func(f [2]string) bool { return strings.Contains(parts[2], f[0]) })][1]
	switch at := lines[line-1]; {
	case strings.HasPrefix(strings.TrimLeft(at, " "), "\t"):
		message, fix = "this line is indented with a tab, which YAML does not allow", "indent with spaces"
	case strings.HasPrefix(at, "```"):
		message, fix = codeFence, codeFenceFix
	case strings.Contains(at, "{{"), strings.Contains(at, "{%"):
		message, fix = "a template's placeholder is left on this line", "fill in the template first"
	}
	report.Refuse(diag.Pos{Line: line}, "", message, fix)
}
