package doc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
)

// Fields is an object with a fixed set of keys. The set is whatever its reader
// asks for, so a key cannot be accepted without being read: Close warns of the rest.
type Fields struct {
	Value
	known []string
	hints Hints
}

// Hints maps keys that people write by mistake, in lower case, to the field they mean.
type Hints map[string]string

// Fields opens an object. An empty value opens with no fields; anything else
// is refused, with example to show a good object, and is not ok.
func (v Value) Fields(example string, hints Hints) (fields *Fields, ok bool) {
	return &Fields{Value: v, hints: hints}, v.expect(Object, "an object", example) || v.Empty()
}

// Objects opens each object of a list, of which example shows one. The caller closes them.
func (v Value) Objects(example string, hints Hints) []*Fields {
	var objects []*Fields
	for _, item := range v.Items("[" + example + "]") {
		if f, ok := item.Fields(example, hints); ok {
			objects = append(objects, f)
		}
	}
	return objects
}

// Get returns a field, which may be missing, and marks its key as known.
func (f *Fields) Get(key string) Value {
	f.Skip(key)
	return f.Peek(key)
}

// Require is Get for a text that must be there. It is not ok if that was refused.
func (f *Fields) Require(key, message, fix string) (v Value, text string, ok bool) {
	if v = f.Get(key); v.Empty() {
		v.Refuse(message, f.FixMissing(key, fix))
		return v, "", false
	}
	text, ok = v.Text()
	return v, text, ok
}

// Skip marks keys as known that need neither reading nor a warning.
func (f *Fields) Skip(keys ...string) {
	f.known = append(f.known, keys...)
	if f.report.OnKnown != nil {
		for _, key := range keys {
			f.report.OnKnown(f.path, key)
		}
	}
}

// FixMissing returns the fix for a field that is missing: to correct a key that
// seems meant for it, if there is one, and otherwise fix.
func (f *Fields) FixMissing(field, fix string) string {
	for _, child := range f.node.Children {
		if f.stray(child) && child.Key != field && f.guess(child.Key, []string{field}) == field {
			return fmt.Sprintf("did you mean %q where line %d has %s?", field, child.Pos.Line, diag.Quote(child.Key))
		}
	}
	return fix
}

// Close warns of each key that nothing asked for.
func (f *Fields) Close() {
	for _, child := range f.node.Children {
		if !f.stray(child) {
			continue
		}
		message := "unknown key, which is ignored"
		if meant := f.guess(child.Key, f.known); meant != "" {
			message += fmt.Sprintf("; did you mean %q?", meant)
		}
		f.member(child).Warn(message)
	}
}

// annotations are the keys with which people and editors put notes in JSON.
// A key that starts with x- is one too, as YAML's anchors are often kept under.
var annotations = []string{"$schema", "$comment", "_comment", "//"}

func (f *Fields) stray(child *Node) bool {
	return f.Kind() == Object && !slices.Contains(f.known, child.Key) && !slices.Contains(annotations, child.Key) &&
		!strings.HasPrefix(child.Key, "x-") && (!child.empty() || slices.ContainsFunc(child.Children, namesSomething))
}

// namesSomething reports a member such as "chief": {}, whose key alone has a meaning.
func namesSomething(member *Node) bool { return member.Key != "" && member.Kind == Object }

func (f *Fields) guess(key string, options []string) string {
	if meant, ok := f.hints[strings.ToLower(key)]; ok {
		return meant
	}
	return Closest(key, options)
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Closest returns the option that word is a likely misspelling of, or "".
func Closest(word string, options []string) string {
	const longestKey = 40
	if len(word) > longestKey {
		return ""
	}
	word = separators.Replace(strings.ToLower(word))
	best, bestDistance := "", min(1+len(word)/5, 3)+1
	for _, option := range options {
		plain := separators.Replace(strings.ToLower(option))
		if max(len(plain)-len(word), len(word)-len(plain)) >= bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(word, plain)
		if distance == 2 && sameLetters(word, plain) {
			distance = 1 // two swapped letters are one slip
		}
		if distance < bestDistance {
			best, bestDistance = option, distance
		}
	}
	return best
}

// DidYouMean returns a fix that names the Closest option, or else the other fix.
func DidYouMean(word string, options []string, otherwise string) string {
	if near := Closest(word, options); near != "" {
		return "did you mean " + diag.Quote(near) + "?"
	}
	return otherwise
}

func sameLetters(a, b string) bool {
	x, y := []byte(a), []byte(b)
	slices.Sort(x)
	slices.Sort(y)
	return slices.Equal(x, y)
}
