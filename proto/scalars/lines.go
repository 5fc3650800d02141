package scalars

import (
	"bytes"
	"math"
	"slices"

	pb "github.com/tfmesos/tfmesos/proto"
)

// stepNames are the keys that give a line's step. The first that it has counts.
var stepNames = []string{Step, "global_step", "epoch"}

// readLines returns how much of data it is done with.
func (f *Follower) readLines(at *file, data []byte) (used int64) {
	for line := range bytes.Lines(data) {
		whole := bytes.HasSuffix(line, []byte("\n"))
		if at.inLongLine || !whole && len(line) == maxRecord {
			f.warn("%s has a line of more than %d KiB, which is left out; log only numbers there.", LinesFile, maxRecord>>10)
			at.inLongLine, used = !whole, used+int64(len(line))
			continue
		}
		var objects [][]Entry
		text := quoteNonFinite(bytes.TrimPrefix(line, []byte("\uFEFF")))
		err := newParser(text).series(func(object []Entry) { objects = append(objects, slices.Clone(object)) })
		if err != nil && !whole { // the rest is yet to be written
			break
		} else if err != nil {
			f.warn("%s has a line that is left out, at byte %d: %v; write one JSON object on each line, in UTF-8.", LinesFile, at.offset+used, err)
		}
		for _, object := range objects {
			f.addObject(at, object)
		}
		used += int64(len(line))
	}
	return used
}

func (f *Follower) addObject(at *file, object []Entry) {
	for _, name := range slices.Backward(stepNames) {
		for _, e := range object {
			if e.Metric.Name != name {
				continue
			}
			if step, ok := e.number(); ok && math.Abs(step) < math.MaxInt64 {
				at.step = new(int64(step))
			}
		}
	}
	for _, e := range object {
		text, isText := e.Metric.Value.(*pb.Metric_Text)
		if isText && text.Text == textNull { // it was not measured at this step
			continue
		}
		if isText && f.Shorten != nil {
			text.Text = f.Shorten(text.Text)
		}
		f.add(e, at.step, true)
	}
}
