package doc

import (
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
)

// Limits that bound the stack and the memory that a file can take up.
const (
	MaxDepth  = 64
	MaxValues = 250_000
)

// ParseJSON parses text from Decode as JSON that may have trailing commas and
// comments (//, /* */ or #).
func ParseJSON(text string, report *diag.Report) (*Node, bool) {
	return parseJSON(text, indexLines(text), report)
}

// ParseJSONLines parses text from Decode that has a JSON value on each line, as a list of them.
func ParseJSONLines(text string, report *diag.Report) (*Node, bool) {
	list, allOK, number := &Node{Kind: List}, true, 0
	for line := range strings.Lines(text) {
		if number++; Blank(line) {
			continue
		}
		line = strings.TrimSuffix(strings.TrimSpace(toUTF8(line)), ",") // joined files each have a byte-order mark
		node, ok := parseJSON(line, lineIndex{starts: []int{0}, skipped: number - 1}, report)
		list.Children, allOK = append(list.Children, node), allOK && ok
	}
	return list, allOK
}

func parseJSON(text string, lines lineIndex, report *diag.Report) (*Node, bool) {
	clean, flaw := screen(text)
	if flaw == nil {
		value, err := hujson.Parse(clean)
		if err == nil {
			return convert(&value, lines), true
		}
		flaw = explain(string(clean), lines, err)
	}
	report.Refuse(lines.pos(flaw.offset), "", flaw.message, flaw.fix)
	return nil, false
}

// Blank reports whether text contains nothing but space and comments.
func Blank(text string) bool {
	clean, flaw := screen(text)
	return flaw == nil && strings.TrimSpace(string(clean)) == ""
}

// screen checks the limits in one flat pass, since hujson recurses without
// any. It returns text with the comments blanked out and every offset kept.
func screen(text string) ([]byte, *syntaxError) {
	clean := []byte(text)
	depth, values := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i += quotedLength(text[i:]) - 1
		case '{', '[':
			depth++
			values++
		case '}', ']':
			depth--
		case ',':
			values++
		default:
			length := fillerLength(text[i:])
			if length < 0 {
				return nil, &syntaxError{i, "this comment never ends", "close it with */"}
			}
			for j := i; j < i+length; j++ {
				if clean[j] != '\n' {
					clean[j] = ' '
				}
			}
			i += max(length-1, 0)
		}
		if depth > MaxDepth {
			return nil, &syntaxError{i, fmt.Sprintf("brackets are nested more than %d deep", MaxDepth), "check that this is the right file"}
		}
		if values > MaxValues {
			return nil, &syntaxError{i, fmt.Sprintf("the file has more than %d values", MaxValues), "split the jobs over several files"}
		}
	}
	return clean, nil
}

// quotedLength measures the quoted string that starts s, or all of s if it is never closed.
func quotedLength(s string) int {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(s)
}

// fillerLength measures the comment that starts s, or the no-break space that
// text copied from a web page is indented with. It is -1 for an unclosed comment.
func fillerLength(s string) int {
	const noBreakSpace = "\u00a0"
	switch {
	case s[0] == '#', strings.HasPrefix(s, "//"):
		line, _, _ := strings.Cut(s, "\n")
		return len(line)
	case strings.HasPrefix(s, "/*"):
		body, _, closed := strings.Cut(s[len("/*"):], "*/")
		if !closed {
			return -1
		}
		return len(body) + len("/**/")
	case strings.HasPrefix(s, noBreakSpace):
		return len(noBreakSpace)
	}
	return 0
}

func convert(value *hujson.Value, lines lineIndex) *Node {
	node := &Node{Pos: lines.pos(value.StartOffset)}
	switch v := value.Value.(type) {
	case *hujson.Object:
		node.Kind = Object
		for i := range v.Members {
			name, child := convert(&v.Members[i].Name, lines), convert(&v.Members[i].Value, lines)
			child.Key, child.Pos = name.Text, name.Pos
			node.Children = append(node.Children, child)
		}
	case *hujson.Array:
		node.Kind = List
		for i := range v.Elements {
			node.Children = append(node.Children, convert(&v.Elements[i], lines))
		}
	case hujson.Literal:
		switch v.Kind() {
		case '"':
			node.Kind, node.Text = String, v.String()
		case '0':
			node.Kind, node.Text = Number, string(v)
		case 't', 'f':
			node.Kind, node.Text = Bool, string(v)
		}
	}
	return node
}
