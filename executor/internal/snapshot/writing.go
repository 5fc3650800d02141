package snapshot

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	lookEvery = time.Second
	// diesWithin is how long after a signal a program that does not handle it may still write.
	diesWithin = 100 * time.Millisecond
	// signalled is added to a signal's number in an exit code.
	signalled = 128
)

// openFiles returns those in the folder that are open for writing, but for logs.
func (f *Folder) openFiles() (names []string) {
	for _, path := range f.open() {
		if name, inside := strings.CutPrefix(path, f.dir+"/"); inside && !pb.IsLog(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A Watch finds out which files a command leaves half written. It is safe beside the Folder's other work.
type Watch struct {
	folder *Folder

	mu sync.Mutex
	// These are the latest regular look, and those just before the signals to stop and to kill.
	last, atTerm, atKill *pb.Writing
}

// Watch looks at the open files every second until ctx ends, and leaves them in the sandbox in case the executor dies.
func (f *Folder) Watch(ctx context.Context) *Watch {
	w := &Watch{folder: f}
	_ = os.MkdirAll(filepath.Join(f.sandbox, pb.SandboxCopy), 0o755) // a snapshot will tell of a failure
	go func() {
		for again := true; again; again = wait.Sleep(ctx, lookEvery) {
			_ = write(filepath.Join(f.sandbox, pb.WritingFile), w.look(&w.last)) // the server then trusts less
		}
	}()
	return w
}

func (w *Watch) look(into **pb.Writing) *pb.Writing {
	writing := &pb.Writing{At: time.Now().UnixNano()}
	for _, name := range w.folder.openFiles() {
		writing.Paths = append(writing.Paths, []byte(name))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	*into = writing
	return writing
}

// Before returns channels that close after term and kill do, once the open files have been noted.
func (w *Watch) Before(ctx context.Context, term, kill <-chan struct{}) (_, _ <-chan struct{}) {
	after := func(signal <-chan struct{}, into **pb.Writing) <-chan struct{} {
		noted := make(chan struct{})
		go func() {
			select {
			case <-signal:
				wait.Within(ctx, lookEvery, func() { w.look(into) })
				close(noted)
			case <-ctx.Done():
			}
		}()
		return noted
	}
	return after(term, &w.atTerm), after(kill, &w.atKill)
}

// CutOff returns what a command that has ended with that code may have left half written, or nil.
func (w *Watch) CutOff(exitCode int) *pb.Writing {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.atKill != nil:
		return &pb.Writing{Paths: append(w.atKill.Paths, w.untouchedSince(w.atTerm)...)}
	case w.atTerm != nil && exitCode != 0:
		return &pb.Writing{Paths: w.untouchedSince(w.atTerm)}
	case w.atTerm == nil && exitCode > signalled:
		return w.last
	}
	return nil
}

// untouchedSince leaves out the files that a handler of the signal has gone on with.
func (w *Watch) untouchedSince(look *pb.Writing) [][]byte {
	return slices.DeleteFunc(slices.Clone(look.GetPaths()), func(name []byte) bool {
		info, err := os.Stat(filepath.Join(w.folder.dir, string(name)))
		return err != nil || info.ModTime().Sub(time.Unix(0, look.At)) > diesWithin
	})
}
