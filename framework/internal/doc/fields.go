package doc

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
)

// Fields is an object with a fixed set of keys. The set is whatever its reader
// asks for, so a key cannot be accepted without being read: Close refuses the rest.
type Fields struct {
	Value
	known []string
	hints Hints
	// explained are stray keys that another problem has named already.
	explained []string
}

// Hints maps keys that people write by mistake, in lower case, to the field they mean.
type Hints map[string]string

// With returns h, and a hint for each of keys, which belong in the object at a path such as "container.docker".
func (h Hints) With(at string, keys ...string) Hints {
	all := Hints{}
	for _, key := range keys {
		all[strings.ToLower(key)] = at + "." + key
	}
	maps.Copy(all, h)
	return all
}

// Fields opens an object. A missing value opens with no fields; anything else
// is refused, with example to show a good object, and is not ok.
func (v Value) Fields(example string, hints Hints) (fields *Fields, ok bool) {
	return &Fields{Value: v, hints: hints}, v.expect(Object, "an object", example) || !v.Given()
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
	if v = f.Get(key); !v.Given() || v.Kind() == String && v.Empty() {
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

// FixMissing returns the fix for a missing field that is being refused: to correct a key that
// seems meant for it, if there is one, and otherwise fix.
func (f *Fields) FixMissing(field, fix string) string {
	for _, child := range f.node.Children {
		if f.stray(child) && child.Key != field && f.guess(child.Key, []string{field}) == field {
			f.explained = append(f.explained, child.Key)
			return fmt.Sprintf("did you mean %q where line %d has %s?", field, child.Pos.Line, diag.Quote(child.Key))
		}
	}
	return fix
}

// Close refuses each key that nothing asked for: whatever it was meant to change would not happen.
func (f *Fields) Close() {
	for _, child := range f.node.Children {
		if !f.stray(child) || slices.Contains(f.explained, child.Key) {
			continue
		}
		fix := `remove it, or start its name with "x-" to keep it as a note`
		if f.report.Problems() < maxGuesses {
			if meant := f.guess(child.Key, f.known); meant != "" {
				fix = fmt.Sprintf("did you mean %q?", meant)
			}
		}
		f.member(child).Refuse("unknown key", fix)
	}
}

// maxGuesses bounds the cost of a file that is all unknown keys. It is far more than a report shows.
const maxGuesses = 1000

// annotations are the keys with which people and editors put notes in JSON.
// A key that starts with x- is one too, as YAML's anchors are often kept under.
var annotations = []string{"$schema", "$comment", "_comment", "//"}

// Knows reports whether key has been asked for.
func (f *Fields) Knows(key string) bool { return slices.Contains(f.known, key) }

// Stray reports whether the object has key, and Close would refuse it.
func (f *Fields) Stray(key string) bool {
	child := f.node.child(key)
	return child != nil && f.stray(child)
}

// stray passes over null, [] and {}, which clients send for fields of their own. It does not pass over "", which is a template's unset variable.
func (f *Fields) stray(child *Node) bool {
	return f.Kind() == Object && !f.Knows(child.Key) && !slices.Contains(annotations, child.Key) &&
		!strings.HasPrefix(child.Key, "x-") && (child.Kind == String || child.Text != "" || len(child.Children) > 0)
}

func (f *Fields) guess(key string, options []string) string {
	if meant, ok := f.hints[strings.ToLower(key)]; ok {
		return meant
	}
	near := Closest(key, slices.Concat(options, slices.Sorted(maps.Keys(f.hints))))
	if slices.Contains(options, near) {
		return near
	}
	return f.hints[near]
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
