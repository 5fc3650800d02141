// Package sheet sorts a sweep's experiments, and writes them and other tables as CSV.
package sheet

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
)

// Sort orders experiments by a value. In either direction numbers come first, then text such as NaN, and then nil.
func Sort(experiments []client.Experiment, value func(client.Experiment) any, descending bool) {
	slices.SortStableFunc(experiments, func(a, b client.Experiment) int {
		x, y := sortKeyOf(value(a)), sortKeyOf(value(b))
		order := cmp.Or(cmp.Compare(x.number, y.number), cmp.Compare(x.text, y.text))
		if descending {
			order = -order
		}
		return cmp.Or(cmp.Compare(x.class, y.class), order)
	})
}

type sortKey struct {
	class  int
	number float64
	text   string
}

func sortKeyOf(value any) sortKey {
	if value == nil {
		return sortKey{class: 2}
	}
	text := Text(value)
	if number, ok := finite(text); ok {
		return sortKey{number: number}
	}
	return sortKey{class: 1, text: text}
}

// IsNumber reports whether Sort takes a value for one.
func IsNumber(value any) bool { return sortKeyOf(value).class == 0 }

// Param returns an experiment's parameter, or nil.
func Param(e client.Experiment, name string) any {
	if value, ok := e.Params[name]; ok {
		return value
	}
	return nil
}

func finite(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// MetricNames returns the names that any experiment has reported, in order.
func MetricNames(job client.Job) []string {
	names := map[string]bool{}
	for _, e := range job.Experiments {
		for name := range e.Metrics {
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Text returns a value in full.
func Text(value any) string {
	if number, ok := value.(float64); ok && number == math.Trunc(number) && math.Abs(number) < 1e15 {
		return strconv.FormatFloat(number, 'f', 0, 64)
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// Duration returns how long an experiment ran, if it has ended.
func Duration(e client.Experiment) (time.Duration, bool) {
	return e.EndedAt.Sub(e.StartedAt), !e.StartedAt.IsZero() && !e.EndedAt.IsZero()
}
