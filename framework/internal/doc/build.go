package doc

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A translator builds a tree for another reader with the methods below. Each node
// that they return keeps the line and path of v, so that messages name what the author wrote.

// Node returns a copy of v's node, which keeps its path under any parent.
func (v Value) Node() *Node {
	node := *v.node
	node.path = v.path
	return &node
}

// NewText returns a String in v's place.
func (v Value) NewText(text string) *Node { return v.newNode(String, text) }

// NewNumber returns a Number in v's place.
func (v Value) NewNumber(n float64) *Node { return v.newNode(Number, formatNumber(n)) }

// NewTrue returns the Bool true in v's place.
func (v Value) NewTrue() *Node { return v.newNode(Bool, "true") }

// NewObject returns an empty Object in v's place.
func (v Value) NewObject() *Node { return v.newNode(Object, "") }

// NewList returns a List in v's place.
func (v Value) NewList(items ...*Node) *Node {
	return &Node{Kind: List, Pos: v.node.Pos, Children: items, path: v.path}
}

func (v Value) newNode(kind Kind, text string) *Node {
	return &Node{Kind: kind, Pos: v.node.Pos, Text: text, path: v.path}
}

// Size counts v and the values in it.
func (v Value) Size() int {
	size := 1
	for _, child := range v.node.Children {
		size += Value{node: child}.Size()
	}
	return size
}

// Bytes counts those of the keys and texts in v.
func (v Value) Bytes() int {
	bytes := len(v.node.Key) + len(v.node.Text)
	for _, child := range v.node.Children {
		bytes += Value{node: child}.Bytes()
	}
	return bytes
}

// Missing returns no value in v's place.
func (v Value) Missing() Value { return Value{v.newNode(Null, ""), v.path, v.report} }

// Under returns an object that has v as its one member.
func (v Value) Under(key string) Value {
	return Value{v.NewObject().Add(key, v.Node()), v.path, v.report}
}

// Listed returns a list that has v as its one item.
func (v Value) Listed() Value { return Value{v.NewList(v.Node()), v.path, v.report} }

// Add gives an Object a member, unless value is nil, and returns the Object.
func (n *Node) Add(key string, value *Node) *Node {
	if value != nil {
		member := *value
		member.Key = key
		n.Children = append(n.Children, &member)
	}
	return n
}

// OrNil returns nil for a List or an Object that contains nothing, and otherwise n.
func (n *Node) OrNil() *Node {
	if len(n.Children) == 0 {
		return nil
	}
	return n
}

// Uncapitalised returns v with a small first letter in every key, but for those of the objects under the keys in except.
func (v Value) Uncapitalised(except ...string) Value {
	var lower func(n *Node) *Node
	lower = func(n *Node) *Node {
		out := *n
		if first, size := utf8.DecodeRuneInString(n.Key); unicode.IsUpper(first) {
			out.Key = string(unicode.ToLower(first)) + n.Key[size:]
		}
		if n.Kind == List || !slices.Contains(except, out.Key) {
			out.Children = make([]*Node, len(n.Children))
			for i, child := range n.Children {
				out.Children[i] = lower(child)
			}
		}
		return &out
	}
	lowered := Value{lower(v.node), v.path, v.report}
	lowered.refuseRepeatedKeys()
	return lowered
}

// JSON returns the tree as plain JSON that reads back the same. A number that JSON cannot spell, such as 007, is quoted.
func (n *Node) JSON() []byte {
	var out bytes.Buffer
	n.writeJSON(&out, "\n")
	return append(out.Bytes(), '\n')
}

func (n *Node) writeJSON(out *bytes.Buffer, newLine string) {
	switch {
	case n.Kind == Null:
		out.WriteString("null")
	case n.Kind == List:
		n.writeChildren(out, "[", "]", newLine)
	case n.Kind == Object:
		n.writeChildren(out, "{", "}", newLine)
	case n.Kind != String && json.Valid([]byte(n.Text)) && !strings.ContainsAny(n.Text, "\"[{n \t\r\n"):
		out.WriteString(n.Text)
	default:
		writeString(out, n.Text)
	}
}

// writeChildren keeps a few scalars on one line.
func (n *Node) writeChildren(out *bytes.Buffer, open, end, newLine string) {
	const longestLine = 72
	width := 0
	for _, child := range n.Children {
		width += len(child.Key) + len(child.Text) + len(`"": "", `) + longestLine*min(len(child.Children), 1)
	}
	inner, separator := newLine+"  ", ","
	if width <= longestLine {
		inner, newLine, separator = "", "", ", "
	}
	out.WriteString(open)
	for i, child := range n.Children {
		if i > 0 {
			out.WriteString(separator)
		}
		out.WriteString(inner)
		if n.Kind == Object {
			writeString(out, child.Key)
			out.WriteString(": ")
		}
		child.writeJSON(out, inner)
	}
	out.WriteString(newLine + end)
}

func writeString(out *bytes.Buffer, text string) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	out.Truncate(out.Len() - len("\n"))
}
