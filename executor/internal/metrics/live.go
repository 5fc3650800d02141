package metrics

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/report"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/scalars"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	interval = time.Second
	// Values that stay the same are sent again, since a message may be lost. The pause doubles each time.
	firstRepeat, longestRepeat = 2 * time.Second, 30 * time.Second
	// finishWithin bounds how long an ended command's files are read on.
	finishWithin = 30 * time.Second
)

// Live follows the metrics that a command logs in its output folder.
type Live struct {
	dir      string
	mask     func(string) string
	warn     func(string)
	finder   scalars.Finder
	follower scalars.Follower
	// old is the version of metrics.jsonl from before the command, until it changes.
	old    Version
	warned map[string]bool
}

// Follow passes over what the folder has now, which an earlier attempt or run wrote. Names and texts pass through mask.
func Follow(ctx context.Context, dir string, mask func(string) string, log func(string)) *Live {
	l := &Live{dir: dir, mask: mask, old: versionOf(filepath.Join(dir, scalars.LinesFile)), warned: map[string]bool{}}
	l.warn = func(text string) {
		if !l.warned[text] {
			l.warned[text] = true
			log(mask(text))
		}
	}
	l.follower = scalars.Follower{Warn: l.warn, Shorten: func(text string) string { return report.Head(mask(text), maxText) }}
	if root, err := l.open(); err == nil {
		defer root.Close()
		names, _ := new(scalars.Finder).Find(ctx, scalars.Local{Root: root}) // read will tell of an error
		for _, name := range names {
			l.follower.Skip(ctx, scalars.Local{Root: root}, name)
		}
	}
	return l
}

// Watch sends the metrics whenever they have changed, until ctx ends.
func (l *Live) Watch(ctx context.Context, send func([]*pb.Metric)) {
	var sent []*pb.Metric
	var sentAt time.Time
	var repeatAfter time.Duration
	for pause := interval; wait.Sleep(ctx, pause); {
		if pause = interval; !l.read(ctx) {
			pause = 0
		}
		switch metrics := l.metrics(); {
		case !slices.EqualFunc(metrics, sent, func(a, b *pb.Metric) bool { return proto.Equal(a, b) }):
			sent, sentAt, repeatAfter = metrics, time.Now(), firstRepeat
			send(sent)
		case len(sent) > 0 && time.Since(sentAt) >= repeatAfter:
			sentAt, repeatAfter = time.Now(), min(2*repeatAfter, longestRepeat)
			send(sent)
		}
	}
}

// Finish reads the rest once the command has ended, and returns the last values. It calls progress while that takes long.
func (l *Live) Finish(ctx context.Context, progress func()) []*pb.Metric {
	ctx, cancel := context.WithTimeout(ctx, finishWithin)
	defer cancel()
	for l.finder = (scalars.Finder{}); !l.read(ctx); progress() {
		if ctx.Err() != nil {
			l.warn("There was no time to read the logged metrics to their end, so the last values are missing; log less often.")
			break
		}
	}
	return l.metrics()
}

// open is for one reading, since a command may clear its folder by removing it. With the dot, it cannot wait on a pipe.
func (l *Live) open() (*os.Root, error) { return os.OpenRoot(l.dir + "/.") }

// read reads on for a while, and reports whether it has come to the end.
func (l *Live) read(ctx context.Context) (done bool) {
	root, err := l.open()
	if err != nil {
		return true
	}
	defer root.Close()
	// A command that repeats itself may write the same text anew, which only the file's time shows.
	if now := versionOf(filepath.Join(l.dir, scalars.LinesFile)); l.old.size > 0 && now != l.old {
		if now.size == l.old.size {
			l.follower.Rewind(scalars.LinesFile)
		}
		l.old = Version{}
	}
	names, err := l.finder.Find(ctx, scalars.Local{Root: root})
	turn, cancel := context.WithTimeout(ctx, interval)
	defer cancel()
	if err == nil {
		err = l.follower.Read(turn, scalars.Local{Root: root}, names)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		l.warn(fmt.Sprintf("Some logged metrics cannot be read from the output folder: %v.", failure.Err))
	}
	return err == nil || turn.Err() == nil
}

func (l *Live) metrics() []*pb.Metric {
	entries := l.follower.Entries()
	if len(entries) > scalars.MaxCount {
		l.warn(fmt.Sprintf("The command logs more than %d metrics. Only so many are reported, the least nested first.", scalars.MaxCount))
	}
	return hide(scalars.Choose(entries), l.mask)
}
