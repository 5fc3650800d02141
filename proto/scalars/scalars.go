// Package scalars reads the metrics that a command writes: JSON, JSON Lines, and TensorBoard's event files.
// The executor takes the latest and the best values from them, and the server their history.
package scalars

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	pb "github.com/tfmesos/tfmesos/proto"
)

// A task reports at most MaxCount metrics, with names of up to MaxName bytes.
const (
	MaxCount = 64
	MaxName  = 96
)

// An Entry is a metric's latest value.
type Entry struct {
	Metric *pb.Metric
	depth  int
	start  int64 // where in the file its outermost object begins
	// least and most are the finite numbers that it has been. They are +Inf and -Inf before the first.
	least, most float64
}

func newEntry(metric *pb.Metric, depth int, start int64) Entry {
	e := Entry{metric, depth, start, math.Inf(1), math.Inf(-1)}
	if number, ok := e.number(); ok && finite(number) {
		e.least, e.most = number, number
	}
	return e
}

// after returns the entry as the successor of another.
func (e Entry) after(earlier Entry) Entry {
	e.least, e.most = min(e.least, earlier.least), max(e.most, earlier.most)
	return e
}

// number also accepts a text that spells one, such as NaN.
func (e Entry) number() (float64, bool) {
	if value, ok := e.Metric.Value.(*pb.Metric_Number); ok {
		return value.Number, true
	}
	number, err := strconv.ParseFloat(e.Metric.GetText(), 64)
	return number, err == nil
}

func finite(number float64) bool { return !math.IsNaN(number) && !math.IsInf(number, 0) }

// Spell returns the text for a number that JSON cannot hold, or "".
func Spell(number float64) string {
	switch {
	case math.IsNaN(number):
		return "NaN"
	case math.IsInf(number, 1):
		return "Infinity"
	case math.IsInf(number, -1):
		return "-Infinity"
	}
	return ""
}

func numeric(name string, number float64) *pb.Metric {
	if text := Spell(number); text != "" {
		return &pb.Metric{Name: name, Value: &pb.Metric_Text{Text: text}}
	}
	return &pb.Metric{Name: name, Value: &pb.Metric_Number{Number: number}}
}

// Choose returns copies of the metrics that fit in a report, in order. The least nested
// go first, so that a long table of details cannot push out a summary.
func Choose(entries []Entry) []*pb.Metric {
	var chosen []int
	for i, e := range entries {
		if len(e.Metric.Name) <= MaxName {
			chosen = append(chosen, i)
		}
	}
	slices.SortStableFunc(chosen, func(a, b int) int { return cmp.Compare(entries[a].depth, entries[b].depth) })
	chosen = chosen[:min(len(chosen), MaxCount)]
	slices.Sort(chosen)
	var metrics []*pb.Metric
	for _, i := range chosen {
		e, metric := entries[i], proto.CloneOf(entries[i].Metric)
		if _, isText := metric.Value.(*pb.Metric_Text); e.least < e.most || e.least == e.most && isText {
			metric.Min, metric.Max = &e.least, &e.most
		}
		metrics = append(metrics, metric)
	}
	return metrics
}
