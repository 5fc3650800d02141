package doc

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Text returns a string, or a number or boolean exactly as written. It is not
// ok if the value is missing or was refused.
func (v Value) Text() (text string, ok bool) {
	switch {
	case !v.Given():
	case v.Kind() == List, v.Kind() == Object:
		v.MustBe("text", "write one value in double quotes")
	case strings.ContainsRune(v.node.Text, 0):
		v.Refuse(v.Describe()+" contains a NUL byte, which no program can be given", `remove the \u0000`)
	default:
		return v.node.Text, true
	}
	return "", false
}

// Words returns a list of texts in which position matters, so null is refused and not skipped.
func (v Value) Words(example string) []string {
	if !v.expect(List, "a list", example) {
		return nil
	}
	var words []string
	for i := range v.Len() {
		item := v.at(i)
		if !item.Given() {
			item.MustBe("text", `remove it, or write "" for an empty word`)
		}
		word, _ := item.Text()
		words = append(words, word)
	}
	return words
}

// Is reports whether the value is a scalar that spells want, ignoring case and
// how a number is written. It reports nothing.
func (v Value) Is(want string) bool {
	if n, ok := v.AsNumber(); ok {
		return formatNumber(n) == want
	}
	return strings.EqualFold(strings.TrimSpace(v.node.Text), want)
}

// IsTrue reports whether the value spells true.
func (v Value) IsTrue() bool { return v.Is("true") || v.Is("1") || v.Is("yes") || v.Is("on") }

// Bool returns true or false, quoted or not and in YAML's older spellings too, or else fallback.
func (v Value) Bool(fallback bool) bool {
	switch {
	case v.IsTrue():
		return true
	case v.Is("false"), v.Is("0"), v.Is("no"), v.Is("off"):
		return false
	case v.Given():
		v.MustBe("true or false", "write true or false")
	}
	return fallback
}

// Choice returns the option that the value spells in any case, or else fallback.
func (v Value) Choice(fallback string, options ...string) string {
	if !v.Given() {
		return fallback
	}
	for _, option := range options {
		if v.Is(option) {
			return option
		}
	}
	v.Refuse(v.Describe()+" is not a known value", DidYouMean(v.node.Text, options, "use one of "+strings.Join(options, ", ")))
	return fallback
}

// Range says which numbers a field takes.
type Range struct {
	Min, Max float64
	// Fix is the advice for any other value.
	Fix string
}

// decimal leaves out what strconv also reads: NaN, Inf, hexadecimal and underscores.
var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// AsNumber returns a number, quoted or not. It reports nothing.
func (v Value) AsNumber() (float64, bool) {
	text := strings.TrimSpace(v.node.Text)
	if !decimal.MatchString(text) {
		return 0, false
	}
	// The only error left is overflow, whose infinite result is outside every Range.
	n, _ := strconv.ParseFloat(text, 64)
	if n == 0 {
		return 0, true // not -0
	}
	return n, true
}

// Float returns a number within r, or else fallback. An empty string is
// refused: it is most often a template's variable that was never set.
func (v Value) Float(fallback float64, r Range) float64 {
	n, ok := v.AsNumber()
	switch {
	case !v.Given():
	case !ok:
		v.MustBe("a number", r.Fix)
	case n < r.Min:
		v.MustBe("at least "+formatNumber(r.Min), r.Fix)
	case n > r.Max:
		v.MustBe("at most "+formatNumber(r.Max), r.Fix)
	default:
		return n
	}
	return fallback
}

// Int is Float for whole numbers, among which is 1.0. It never rounds.
func (v Value) Int(fallback int, r Range) int {
	n := v.Float(float64(fallback), r)
	if n != math.Trunc(n) {
		v.MustBe("a whole number", r.Fix)
		return fallback
	}
	return int(n)
}

// Seconds reads a number of seconds or a duration such as "5m", rounded up to whole seconds.
func (v Value) Seconds(fallback int, r Range) int {
	if _, isNumber := v.AsNumber(); isNumber || v.Kind() != String {
		return int(math.Ceil(v.Float(float64(fallback), r)))
	}
	text, ok := v.Text()
	if !ok {
		return fallback
	}
	duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || duration.Seconds() < r.Min || duration.Seconds() > r.Max {
		v.Refuse(v.Describe()+" is not a usable duration", r.Fix)
		return fallback
	}
	return int(math.Ceil(duration.Seconds()))
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
