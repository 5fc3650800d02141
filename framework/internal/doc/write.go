package doc

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// A writer builds a tree from Go's values with the functions below.

// NewObject returns an empty Object that stands in no file.
func NewObject() *Node { return &Node{Kind: Object} }

// Of returns a value as a Node. It takes a Node, text, a number, a bool, and a slice or a map by text of those.
func Of(value any) *Node {
	if node, ok := value.(*Node); ok {
		return node
	}
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.String:
		return &Node{Kind: String, Text: v.String()}
	case reflect.Bool:
		return &Node{Kind: Bool, Text: fmt.Sprint(value)}
	case reflect.Float64:
		return &Node{Kind: Number, Text: formatNumber(v.Float())}
	case reflect.Slice:
		list := &Node{Kind: List}
		for _, item := range v.Seq2() {
			list.Children = append(list.Children, Of(item.Interface()))
		}
		return list
	case reflect.Map:
		members, object := map[string]any{}, NewObject()
		for key, member := range v.Seq2() {
			members[key.String()] = member.Interface()
		}
		for _, key := range slices.Sorted(maps.Keys(members)) {
			object.Put(key, members[key])
		}
		return object
	default:
		return &Node{Kind: Number, Text: fmt.Sprint(value)}
	}
}

// Put gives an Object a member, and returns the Object.
func (n *Node) Put(key string, value any) *Node { return n.Add(key, Of(value)) }

// PutUnless is Put for a value other than the usual one.
func (n *Node) PutUnless(key string, value, usual any) *Node {
	if member := Of(value); member.Text != Of(usual).Text {
		n.Add(key, member)
	}
	return n
}

// PutAny is Put for a value that is not empty, zero or false.
func (n *Node) PutAny(key string, value any) *Node {
	if member := Of(value); len(member.Children) > 0 || member.Text != "" && !reflect.ValueOf(value).IsZero() {
		n.Add(key, member)
	}
	return n
}

// Set returns the object v with another value under a key. Messages about that name v's line.
func (v Value) Set(key string, value any) Value {
	if v.Kind() != Object && v.Given() {
		return v // for its reader to refuse
	}
	object, member := *v.node, *Of(value)
	object.Kind, object.Children, object.missing = Object, slices.Clone(object.Children), false
	if member.Key = key; member.Pos.Line == 0 {
		member.Pos = v.node.Pos
	}
	if i := slices.IndexFunc(object.Children, func(child *Node) bool { return child.Key == key }); i >= 0 {
		object.Children[i] = &member
	} else {
		object.Children = append(object.Children, &member)
	}
	return Value{&object, v.path, v.report}
}
