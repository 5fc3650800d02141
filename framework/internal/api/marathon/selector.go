package marathon

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// selector is the label filter of GET /v2/apps. An app must meet all of its terms.
type selector []term

type term struct {
	key string
	// values is nil for a term that only asks for the label to exist.
	values []string
	negate bool
}

// A backslash makes any character part of a name or a value.
const labelWord = `(?:\\.|[^\\\s,=!()])+`

var (
	labelWords = regexp.MustCompile(labelWord)
	labelTerm  = regexp.MustCompile(`^\s*(` + labelWord + `)(?:\s*(==|!=)\s*(` + labelWord + `)|\s+(in|notin)\s*\(((?:\\.|[^\\()])+)\))?\s*(?:,|$)`)
	escaped    = regexp.MustCompile(`\\(.)`)
)

func parseSelector(text string) (selector, error) {
	var terms selector
	for rest := text; strings.TrimSpace(rest) != ""; {
		match := labelTerm.FindStringSubmatch(rest)
		if match == nil {
			return nil, failure(http.StatusBadRequest, `Cannot read the label selector at %q; write terms such as "a", "a==b", "a!=b", `+
				`"a in (b,c)" or "a notin (b,c)", with commas between them`, rest)
		}
		t := term{key: escaped.ReplaceAllString(match[1], "$1"), negate: match[2] == "!=" || match[4] == "notin"}
		for _, value := range labelWords.FindAllString(match[3]+match[5], -1) {
			t.values = append(t.values, escaped.ReplaceAllString(value, "$1"))
		}
		terms, rest = append(terms, t), rest[len(match[0]):]
	}
	return terms, nil
}

// matches takes a missing label as failing every term, as Marathon does.
func (s selector) matches(labels map[string]string) bool {
	return !slices.ContainsFunc(s, func(t term) bool {
		value, has := labels[t.key]
		return !has || t.values != nil && slices.Contains(t.values, value) == t.negate
	})
}
