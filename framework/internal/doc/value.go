package doc

import (
	"fmt"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
)

// Value is a Node with its path, or the place where one is missing. Its
// methods report what they cannot read and return a stand-in, so that a reader
// can carry on to the end of the file.
type Value struct {
	node   *Node
	path   string
	report *diag.Report
}

// Root returns the top of a tree, having refused every key that is given twice.
func Root(node *Node, report *diag.Report) Value {
	root := Value{node: node, report: report}
	root.refuseRepeatedKeys()
	return root
}

func (v Value) refuseRepeatedKeys() {
	first := map[string]int{}
	for i, child := range v.node.Children {
		if v.Kind() == Object {
			if line, seen := first[child.Key]; seen {
				v.at(i).Refuse(fmt.Sprintf("given twice, first on line %d", line), "keep one of the two")
			} else {
				first[child.Key] = child.Pos.Line
			}
		}
		if len(child.Children) > 0 {
			v.at(i).refuseRepeatedKeys()
		}
	}
}

func (v Value) at(i int) Value {
	child := v.node.Children[i]
	if v.Kind() == Object || child.path != "" {
		return v.member(child)
	}
	return Value{child, fmt.Sprintf("%s[%d]", v.path, i), v.report}
}

// plainKey reports whether a key can stand in a path without quotes.
func plainKey(key string) bool {
	return key != "" && len(key) <= 80 && !strings.ContainsFunc(key, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	})
}

func (v Value) member(child *Node) Value {
	switch {
	case child.path != "":
		return Value{child, child.path, v.report}
	case !plainKey(child.Key):
		return Value{child, v.path + "[" + diag.Quote(child.Key) + "]", v.report}
	case v.path == "":
		return Value{child, child.Key, v.report}
	}
	return Value{child, v.path + "." + child.Key, v.report}
}

// Kind is Null for a missing value too.
func (v Value) Kind() Kind { return v.node.Kind }

// Key is the value's name in its object.
func (v Value) Key() string { return v.node.Key }

// Line is the value's line or, if it is missing, that of its object.
func (v Value) Line() int { return v.node.Pos.Line }

// Len counts the items of a list or the members of an object.
func (v Value) Len() int { return len(v.node.Children) }

// Given reports whether the value is there and is not null.
func (v Value) Given() bool { return v.Kind() != Null }

// IsNull reports whether the value is written as null, and is not merely missing.
func (v Value) IsNull() bool { return !v.Given() && !v.node.missing }

// Empty reports whether the value is missing, null or "", or contains only such values. It says nothing
// of the value's type, and a template's unset variable looks just so: only Given may excuse a field from being read.
func (v Value) Empty() bool { return v.node.empty() }

// Has reports whether the value is an object in which key is given.
func (v Value) Has(key string) bool {
	child := v.node.child(key)
	return child != nil && child.Kind != Null
}

// Peek returns a member, which is missing unless the value is an object. It reports nothing.
func (v Value) Peek(key string) Value {
	child := v.node.child(key)
	if child == nil {
		child = &Node{Key: key, Pos: v.node.Pos, missing: true}
	}
	return v.member(child)
}

// Refused reports whether anything in the value's file has been refused.
func (v Value) Refused() bool { return v.report.Problems() > 0 }

// Refuse records a reason not to run the file.
func (v Value) Refuse(message, fix string) { v.report.Refuse(v.node.Pos, v.path, message, fix) }

// MustBe refuses a value of the wrong type, or out of range.
func (v Value) MustBe(want, fix string) {
	v.report.RefuseValue(v.node.Pos, v.path, "must be "+want+", not "+v.Describe(), fix)
}

// Ignore warns that the value has no effect, unless it is a default that was given for others too.
func (v Value) Ignore(message string) {
	if !v.IsDefault() {
		v.Warn(message)
	}
}

// Warn records what will happen instead of what the value asks for.
func (v Value) Warn(message string) { v.report.Warn(v.node.Pos, v.path, message) }

// Items returns a list's items other than null. A missing value has none;
// anything else is refused, with example to show a good list.
func (v Value) Items(example string) []Value { return v.children(List, "a list", example) }

// OneOrMany returns a list's items other than null, or any other value as the only item.
func (v Value) OneOrMany() []Value {
	if v.Kind() == List {
		return v.Items("")
	}
	return []Value{v}
}

// Members returns an object's members other than null, for an object whose
// keys are the user's own. Other kinds are treated as in Items.
func (v Value) Members(example string) []Value { return v.children(Object, "an object", example) }

// MembersAndNulls is Members for an object in which null has a meaning.
func (v Value) MembersAndNulls(example string) []Value {
	var values []Value
	for i := 0; v.expect(Object, "an object", example) && i < v.Len(); i++ {
		values = append(values, v.at(i))
	}
	return values
}

func (v Value) children(kind Kind, want, example string) []Value {
	if !v.expect(kind, want, example) {
		return nil
	}
	var values []Value
	for i, child := range v.node.Children {
		if child.Kind != Null {
			values = append(values, v.at(i))
		}
	}
	return values
}

func (v Value) expect(kind Kind, want, example string) bool {
	if v.Kind() != kind && v.Given() {
		v.MustBe(want, "write it like "+example)
	}
	return v.Kind() == kind
}

// Describe names the value for a message.
func (v Value) Describe() string {
	switch text := v.node.Text; {
	case v.Kind() == Null:
		return "null"
	case v.Kind() == List:
		return "a list"
	case v.Kind() == Object:
		return "an object"
	case v.Kind() == String, len(text) > 40:
		return diag.Quote(text)
	default:
		return text
	}
}

// ByKey is for many look-ups in an object, each of which Peek would search. It reports nothing.
func (v Value) ByKey() map[string]Value {
	members := map[string]Value{}
	if v.Kind() == Object {
		for _, member := range v.Members("") {
			members[member.Key()] = member
		}
	}
	return members
}
