package doc

import "slices"

// With returns the object v with each of inherited whose key it does not give.
// Messages about those still name the place where they were written.
func (v Value) With(inherited ...Value) Value {
	if v.Kind() != Object && v.Given() {
		return v // for its reader to refuse
	}
	merged := &Node{Kind: Object, Pos: v.node.Pos, Key: v.node.Key}
	given := map[string]bool{}
	for _, child := range v.node.Children {
		if v.Kind() == Object && child.Kind != Null {
			given[child.Key] = true
			merged.Children = append(merged.Children, child)
		}
	}
	var before []*Node
	for _, member := range inherited {
		if member.Given() && !given[member.Key()] {
			before = append(before, member.Node())
		}
	}
	merged.Children = slices.Concat(before, merged.Children)
	return Value{merged, v.path, v.report}
}

// Over merges the object v with the object base, member by member and to a depth of levels. Where both give a value, v's wins.
func (v Value) Over(base Value, levels int) Value {
	switch {
	case !v.Given():
		return base
	case levels == 0, v.Kind() != Object, !base.Given():
		return v
	case base.Kind() != Object:
		return base // for its reader to refuse
	}
	inherited := map[string]Value{}
	for _, member := range base.Members("") {
		inherited[member.Key()] = member
	}
	merged := v.With(base.Members("")...)
	for i, child := range merged.node.Children {
		if under, ok := inherited[child.Key]; ok && child.path == "" && child.Kind == Object {
			merged.node.Children[i] = merged.at(i).Over(under, levels-1).Node()
		}
	}
	return merged
}

// Without returns the object v less some keys.
func (v Value) Without(keys ...string) Value {
	rest := *v.node
	rest.Children = slices.DeleteFunc(slices.Clone(rest.Children), func(child *Node) bool { return slices.Contains(keys, child.Key) })
	return Value{&rest, v.path, v.report}
}

// AsDefaults returns v with all that is in it marked for Ignore.
func (v Value) AsDefaults() Value {
	var mark func(*Node) *Node
	mark = func(n *Node) *Node {
		marked := *n
		marked.optional, marked.Children = true, slices.Clone(n.Children)
		for i, child := range n.Children {
			marked.Children[i] = mark(child)
		}
		return &marked
	}
	return Value{mark(v.node), v.path, v.report}
}

// IsDefault reports whether v comes from AsDefaults.
func (v Value) IsDefault() bool { return v.node.optional }
