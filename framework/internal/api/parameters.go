package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// maxWarnings bounds the headers of one answer, since proxies refuse long ones.
const maxWarnings = 8

// listParameters may be given more than once.
var listParameters = []string{"volume", "dockerParameter", "set", "after", "job", "topic", "label", "prefixed"}

// warnings tells a client what its request said to no effect, in Warning headers.
type warnings struct {
	header http.Header
	texts  []string
}

func (w *warnings) add(format string, args ...any) {
	if len(w.texts) < maxWarnings {
		w.texts = append(w.texts, fmt.Sprintf(format, args...))
		w.header.Add("Warning", "299 - "+strconv.QuoteToASCII(w.texts[len(w.texts)-1]))
	}
}

func (w *warnings) addUnknown(what string, given iter.Seq[string], known []string) {
	for _, name := range slices.Sorted(given) {
		if !slices.Contains(known, name) {
			w.add("the %s %.40q is unknown, and was ignored; this route takes %s", what, name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
}

type warningsKey struct{}

func warningsOf(r *http.Request) *warnings { return r.Context().Value(warningsKey{}).(*warnings) }

// headerWarnings returns the texts so far, for an answer that also has warnings in its body.
func headerWarnings(r *http.Request) []string { return append([]string{}, warningsOf(r).texts...) }

// parseQuery refuses what URL.Query would drop, without which the request would do something else.
func parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, &spec.Error{Problems: []spec.Problem{{File: "query", Message: err.Error(), Fix: "percent-encode each value"}}}
	}
	return query, nil
}

// checkQuery warns of each parameter that a route does not read. It returns the request, which can then take more warnings.
func checkQuery(w http.ResponseWriter, r *http.Request, known []string) (*http.Request, error) {
	query, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		return r, err
	}
	found := &warnings{header: w.Header()}
	found.addUnknown("parameter", maps.Keys(query), known)
	for _, name := range known {
		if len(query[name]) > 1 && !slices.Contains(listParameters, name) {
			found.add("the parameter %q is given %d times, and only the first counts", name, len(query[name]))
		}
	}
	return r.WithContext(context.WithValue(r.Context(), warningsKey{}, found)), nil
}

// warnOfFields warns of each field of a JSON body that a route does not read.
func warnOfFields(r *http.Request, body []byte, known ...string) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(body, &fields) // what is no object has none
	warningsOf(r).addUnknown("field", maps.Keys(fields), known)
}

// warnOfUnknown is for a Mount.
func warnOfUnknown(handler http.Handler, known []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(&warnings{header: w.Header()}).addUnknown("parameter", maps.Keys(r.URL.Query()), known)
		handler.ServeHTTP(w, r)
	})
}

// readBool takes a parameter that is missing or empty for false.
func readBool(query url.Values, name string) (bool, error) {
	value, err := strconv.ParseBool(cmp.Or(query.Get(name), "false"))
	if err != nil {
		return false, failure(http.StatusBadRequest, "%s must be true or false", name)
	}
	return value, nil
}
