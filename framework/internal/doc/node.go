// Package doc represents a file as a tree that knows its lines, and reads typed
// values from it.
//
// A parser, such as ParseJSON, builds Nodes. A dialect reads them through
// Value and Fields, which accept the spellings that people use (a quoted
// number, 1.0 for 1, null for absent) and report the rest by line and field.
package doc

import "github.com/tfmesos/tfmesos/framework/internal/diag"

// Kind is the type of a Node.
type Kind int

// The kinds of Node.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Object
)

// Node is one value in a file.
type Node struct {
	Kind Kind
	// Pos is where the node starts or, in an Object, where its key does.
	Pos diag.Pos
	// Key names a child of an Object.
	Key string
	// Text is a String's content, or a Bool or Number exactly as written.
	Text string
	// Children are in file order. An Object's may repeat a key.
	Children []*Node

	// path is set on a node that was moved from where it was written.
	path string
	// missing marks a Null that stands for a member that was not written.
	missing bool
	// optional marks a default, which need not suit every reader that inherits it.
	optional bool
}

// empty reports whether n says nothing: it is null or "", or contains only such values.
func (n *Node) empty() bool {
	for _, child := range n.Children {
		if !child.empty() {
			return false
		}
	}
	return n.Text == ""
}

func (n *Node) child(key string) *Node {
	if n.Kind != Object {
		return nil
	}
	for _, child := range n.Children {
		if child.Key == key {
			return child
		}
	}
	return nil
}
