package copier

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	pb "github.com/tfmesos/tfmesos/proto"
)

// pass is one copy, from its index to the output folder. The task wrote that index, so nothing in it is trusted.
type pass struct {
	*task
	ledger  *ledger
	index   *pb.Index
	final   bool
	at      time.Time
	changes []*change
	// unread says, by position in the index, why a file could not be downloaded.
	unread map[int]error
	// unreserve is nil unless the pass counts against its owner's limit.
	unreserve func(stored bool)
}

// change is an entry that is not as the ledger has it.
type change struct {
	version
	path string
	// position is that in the index, and source the path in the sandbox.
	position int
	source   string
	// furthest is the most bytes that one try has brought.
	furthest   int64
	downloaded bool
}

// begin finds what has changed, given an index and its folder in the sandbox, and checks that there is room for it.
func (t *task) begin(index *pb.Index, from string, final bool) (*pass, error) {
	l, err := t.readLedger()
	if err != nil {
		return nil, err
	}
	p := &pass{task: t, ledger: l, index: index, final: final, at: time.Now()}
	var size, growth int64
	for i, entry := range index.Entries {
		c := &change{version: versionOf(entry), path: string(entry.Path), position: i, source: path.Join(from, strconv.Itoa(i))}
		if !filepath.IsLocal(c.path) || path.Clean(c.path) != c.path || c.path == "." || strings.ContainsRune(c.path, 0) ||
			c.Size < 0 || c.Size > 1<<50 || i >= pb.MaxIndexEntries || !slices.Contains([]fs.FileMode{0, fs.ModeDir, fs.ModeSymlink}, c.Mode.Type()) {
			return nil, permanent{fmt.Errorf("the list of its files is damaged at %.200q", c.path)}
		}
		had, known := l.Files[c.path]
		if known && had.same(c.version) || c.Mode.IsRegular() && !entry.Beside && !final { // the last is still being written
			continue
		}
		if !entry.Beside {
			c.source = path.Join(pb.SandboxOutput, c.path)
		}
		p.changes, size, growth = append(p.changes, c), min(size+c.Size, 1<<60), min(growth+c.Size-had.Size, 1<<60)
	}
	if len(p.changes) == 0 {
		return p, nil
	}

	if err := cmp.Or(os.RemoveAll(p.incomingDir()), makeDir(p.incomingDir())); err != nil {
		return nil, err
	}
	if space, err := disk.Measure(p.dir); err == nil && space.Size > 0 && size > space.Free-space.Margin() {
		return nil, noRoom{fmt.Errorf("they take %d MiB, and the server's disk has %d MiB free", size>>20, space.Free>>20)}
	}
	for _, had := range p.gone() {
		if !had.Borrowed && !index.Partial {
			growth -= had.Size
		}
	}
	if p.unreserve, err = t.config.Reserve(t.run.Spec.Owner, growth); err != nil {
		return nil, permanent{noRoom{err}}
	}
	return p, nil
}

// gone returns what the ledger has and the index lacks.
func (p *pass) gone() map[string]version {
	gone := maps.Clone(p.ledger.Files)
	for _, entry := range p.index.Entries {
		if had := gone[string(entry.Path)]; had.Mode.Type() == entry.FileMode().Type() {
			delete(gone, string(entry.Path))
		}
	}
	return gone
}

func (p *pass) endReservation(stored bool) {
	if p != nil && p.unreserve != nil {
		p.unreserve(stored)
		p.unreserve = nil
	}
}

func (t *task) incomingDir() string { return filepath.Join(t.dir, "incoming") }

func (t *task) incoming(position int) string {
	return filepath.Join(t.incomingDir(), strconv.Itoa(position))
}

// discard removes what was downloaded, unless a plan still needs it. The pass may be nil.
func (p *pass) discard() {
	if p.endReservation(false); p != nil && len(p.changes) > 0 && !p.hasPlan() {
		_ = os.RemoveAll(p.incomingDir()) // the next pass tries again
	}
}

// publish puts the downloaded files into the output folder.
func (p *pass) publish() error {
	defer p.folders.lock(p.run.OutputDir)()
	output, err := openOutput(p.run.OutputDir)
	if err != nil {
		return err
	}
	defer output.Close()

	next := &plan{Ledger: p.ledger.next(p.attempt.ID)}
	l := next.Ledger
	l.At, l.Final, l.Missing = p.at, p.final, p.index.Problem
	if len(p.unread) > 0 {
		l.Missing = p.firstUnread().Error()
	}
	cutOff := p.cutOff()
	if !p.index.Partial && l.Missing == "" && len(cutOff) == 0 {
		p.planRemovals(output, next)
	}
	for _, c := range p.changes {
		switch {
		case p.unread[c.position] != nil, cutOff[c] && c.Mode.IsDir():
		case cutOff[c]:
			next.Steps = append(next.Steps, step{Path: p.aside(c.path), Position: c.position})
			if p.index.Writing != nil {
				l.CutOff.add(c.path)
			} else {
				l.Incomplete.add(c.path)
			}
		default:
			p.planChange(output, next, c)
		}
	}
	if len(p.changes) == 0 && l.Missing == "" && len(l.Files) == len(p.ledger.Files) {
		return nil
	}
	defer p.endReservation(true)
	return p.commit(output, next)
}

// planRemovals removes what the task has, unless another task has written or lent it.
func (p *pass) planRemovals(output *os.Root, next *plan) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(p.gone()))) {
		if delete(next.Ledger.Files, name); p.owns(output, name) {
			next.Removals = append(next.Removals, name)
		}
	}
}

// owns reports whether what the output folder has under a name is the task's to replace.
func (p *pass) owns(output *os.Root, name string) bool {
	had, known := p.ledger.Files[name]
	there, err := versionAt(output, name)
	return known && err == nil && !had.Borrowed && there.same(had)
}

// planChange loses nothing where two tasks have written under one name: one of the files is set aside.
func (p *pass) planChange(output *os.Root, next *plan, c *change) {
	s := step{Path: c.path, Position: c.position, IsDir: c.Mode.IsDir()}
	there, err := versionAt(output, c.path)
	free := err != nil || p.owns(output, c.path)
	if !free && c.Mode.IsRegular() && there.same(c.version) {
		// A gang's members often write within one tick of the clock. Another time keeps the two files apart from now on.
		c.Modified += int64(time.Microsecond)
		_ = os.Chtimes(p.incoming(c.position), time.Time{}, time.Unix(0, c.Modified)) // moving it meets any error
	}
	switch {
	case free:
	case there.same(c.version):
		next.Ledger.Files[c.path] = c.version
		return
	case p.prevails:
		s.Displaced = p.displaced(c.path)
		next.Ledger.Displaced.add(c.path)
	case !s.IsDir:
		s.Path = p.aside(c.path)
		next.Ledger.Conflicts.add(c.path)
	}
	next.Steps, next.Ledger.Files[c.path] = append(next.Steps, s), c.version
}

// cutOff returns the changes that are missing or may be half written, and those that may be of no use without them.
func (p *pass) cutOff() map[*change]bool {
	writing := p.index.Writing
	open := map[string]bool{}
	for _, name := range writing.GetPaths() {
		open[string(name)] = true
	}
	replaces := func(c *change) bool { return p.ledger.Files[c.path].Modified != 0 }
	found, folders := map[*change]bool{}, map[string]bool{}
	for _, c := range p.changes {
		if p.unread[c.position] != nil && !pb.IsLog(c.path) || open[c.path] || writing.GetAt() != 0 && c.Modified >= writing.GetAt() && replaces(c) && !pb.IsLog(c.path) {
			found[c], folders[path.Dir(c.path)] = true, true
		}
	}
	if len(found) == 0 {
		return nil
	}
	for _, c := range p.changes {
		dir := path.Dir(c.path)
		if c.Mode.IsDir() {
			dir = c.path
		}
		_, known := p.ledger.Files[dir]
		if folders[dir] && !pb.IsLog(c.path) && (replaces(c) || !known && dir != ".") {
			found[c] = true
		}
	}
	return found
}

func (t *task) aside(name string) string {
	return path.Join(job.SetAsideDir, t.run.SetAsideName(t.task, t.attempt), name)
}

func (t *task) displaced(name string) string {
	return path.Join(job.SetAsideDir, "before-"+t.run.SetAsideName(t.task, t.attempt), name)
}

// openOutput makes the folder again if it has been removed while its run is live.
func openOutput(dir string) (*os.Root, error) {
	output, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(dir, 0o700) == nil {
		return os.OpenRoot(dir)
	}
	return output, err
}

// makeDir tries again if the end of another run has just removed an empty folder above it.
func makeDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}
