package scalars

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
)

const (
	// maxRecord is the longest line or event that is read, and so the most of a file that is in memory.
	maxRecord = 256 << 10
	// overlap is how much of LinesFile is read again, to notice that it has been written anew.
	overlap = 4 << 10
	// maxFollowed is how many names are followed, among which Choose picks.
	maxFollowed = 1024
)

// Step is the name of the metric that says how far the others have come.
const Step = "step"

// A Follower reads what is added to the files that a Finder finds. Its zero value starts at their beginning.
type Follower struct {
	// Shorten, if set, is applied to each text before it is kept.
	Shorten func(string) string
	// Warn, if set, hears once of each kind of thing that is left out.
	Warn func(string)
	// History has the metrics whose points are to be kept.
	History map[string]*Series

	files   map[string]*file
	entries []Entry
	byName  map[string]*origin
	// firstIn has, for each name in the event files, the first folder that had it.
	firstIn map[string]string
	warned  map[string]bool
}

type file struct {
	name   string
	offset int64
	// last is what comes just before the offset.
	last []byte
	// inLongLine is set while a line is skipped. step is that of the latest line that had one.
	inLongLine bool
	step       *int64
}

type origin struct {
	entry     int
	fromLines bool
	count     int64
}

// Entries returns the latest value of each metric, in the order in which they first came.
func (f *Follower) Entries() []Entry { return f.entries }

// Skip passes over what a file has now.
func (f *Follower) Skip(ctx context.Context, folder Folder, name string) {
	_, size, _ := folder.Read(ctx, name, 0, 0) // Read will tell of an error
	at := f.file(name)
	if at.offset = size; name == LinesFile {
		at.last, _, _ = folder.Read(ctx, name, max(0, size-overlap), min(size, overlap))
	}
}

// Rewind has a file read from its start again. The best values so far still count.
func (f *Follower) Rewind(name string) {
	*f.file(name) = file{name: name}
	for metric, from := range f.byName {
		if from.fromLines && name == LinesFile {
			f.forget(metric)
		}
	}
}

func (f *Follower) forget(metric string) {
	f.byName[metric].count = 0
	if series := f.History[metric]; series != nil {
		*series = Series{}
	}
}

func (f *Follower) file(name string) *file {
	if f.files == nil {
		f.files, f.byName, f.firstIn, f.warned = map[string]*file{}, map[string]*origin{}, map[string]string{}, map[string]bool{}
	}
	if f.files[name] == nil {
		f.files[name] = &file{name: name}
	}
	return f.files[name]
}

// Read reads on in each file until its end. If ctx ends first, the next call goes on from there.
func (f *Follower) Read(ctx context.Context, folder Folder, names []string) (failure error) {
	for _, name := range names {
		for more := true; more; {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			var err error
			if more, err = f.readOn(ctx, folder, f.file(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				failure = err
			}
		}
	}
	return failure
}

func (f *Follower) readOn(ctx context.Context, folder Folder, at *file) (more bool, err error) {
	again := int64(len(at.last))
	data, size, err := folder.Read(ctx, at.name, at.offset-again, again+maxRecord)
	if err != nil {
		return false, err
	}
	fresh, same := bytes.CutPrefix(data, at.last)
	if !same || size < at.offset {
		f.Rewind(at.name)
		return true, nil
	}
	var used int64
	if at.name == LinesFile {
		used = f.readLines(at, fresh)
		at.last = bytes.Clone(data[max(0, again+used-overlap) : again+used])
	} else {
		used = f.readEvents(at, fresh, size)
	}
	at.offset += used
	return used > 0 && len(fresh) == maxRecord, nil
}

// add takes a metric's next value. Without a step, the values are counted. Where both kinds of file have a name, LinesFile counts.
func (f *Follower) add(e Entry, step *int64, fromLines bool) {
	name := e.Metric.Name
	from := f.byName[name]
	switch {
	case from == nil && (len(name) > MaxName || len(f.entries) == maxFollowed):
		f.warn("Some logged metrics are left out: names may have up to %d bytes, and only the first %d are followed.", MaxName, maxFollowed)
		return
	case from == nil:
		from = &origin{entry: len(f.entries), fromLines: fromLines}
		f.byName[name], f.entries = from, append(f.entries, e)
	case from.fromLines == fromLines:
		f.entries[from.entry] = e.after(f.entries[from.entry])
	case fromLines:
		f.entries[from.entry], from.fromLines = e, true
		f.forget(name)
	default:
		return
	}
	if step == nil {
		step = &from.count
	}
	if number, ok := e.number(); ok && f.History[name] != nil {
		f.History[name].add(*step, number)
	}
	from.count++
}

func (f *Follower) warn(format string, args ...any) {
	if f.Warn != nil && !f.warned[format] {
		f.warned[format] = true
		f.Warn(fmt.Sprintf(format, args...))
	}
}
