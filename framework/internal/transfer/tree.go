// Package transfer brings a file or a folder out of a sandbox or an output folder, as tar archives, and goes on after a break.
// Neither end trusts the folder, which contains whatever its task put there.
package transfer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
)

// The names of a whole sandbox and of a whole output folder, in an archive.
const (
	Top        = "sandbox"
	OutputsTop = "outputs"
)

const (
	// loopProbe is how often a path must repeat, and still exist, to be taken for a loop.
	loopProbe = 8
	// maxFollowed bounds a folder whose links make it all but endless.
	maxFollowed = 1_000_000
	maxPath     = 4096
	// pageSize is how many entries a FileList has.
	pageSize = 10_000
)

var (
	// ErrOutside marks a path that leaves the sandbox or the output folder, as it is written or through a link.
	ErrOutside = errors.New("it leads out of the sandbox or the output folder")
	// ErrSpecial marks what has no contents to copy. Opening a named pipe would hang a Mesos agent's file server.
	ErrSpecial = errors.New("it is neither a file nor a folder in the sandbox or the output folder")

	errLoop = errors.New("it is a link to a folder above it")
	errLong = fmt.Errorf("its path is longer than %d bytes", maxPath)
)

// Entry is something in a folder. Where it is a link, an agent gives all but the name as its target's.
type Entry struct {
	Name     string
	Mode     fs.FileMode
	Size     int64
	Modified time.Time
	// inode and changed tell two files apart that have one size and time. Only a Folder has them.
	inode   uint64
	changed int64
}

// Sandbox reads files by paths that fs.ValidPath accepts. Its errors wrap ErrOutside or fs.ErrNotExist where they apply.
type Sandbox interface {
	List(ctx context.Context, dir string) ([]Entry, error)
	// Read returns up to length bytes, and the file's size.
	Read(ctx context.Context, name string, offset, length int64) ([]byte, int64, error)
}

// source is a sandbox on an agent, or a Folder.
type source interface {
	// List sorts by name.
	List(ctx context.Context, dir string) ([]Entry, error)
	// resolve returns what a name leads to, and its path with no link in it, as far as links show.
	resolve(ctx context.Context, name string) (string, Entry, error)
	open(ctx context.Context, name string, listed Entry) (contents, Entry, error)
}

// Tree is a file or a folder that has been found.
type Tree struct {
	source source
	// id sets its versions apart from those of any other source, and whole is the name of all of that in an archive.
	id, whole string
	top       node
}

// node is something in a Tree.
type node struct {
	Entry
	// path is where it is, and shown the path by which it was asked for.
	path, shown string
	// target is set for a link that stays one, and problem for what cannot be copied.
	target  string
	problem error
}

// InSandbox finds name under a folder of the sandbox with that id.
func InSandbox(ctx context.Context, sandbox Sandbox, id, under, name string) (*Tree, error) {
	return find(ctx, &Tree{source: onAgent{sandbox}, id: id, whole: Top}, under, name)
}

// Find finds name under a folder of this one. The Tree is of use until the Folder is closed.
func (f Folder) Find(ctx context.Context, under, name string) (*Tree, error) {
	return find(ctx, &Tree{source: f, id: f.Name(), whole: OutputsTop}, under, name)
}

func find(ctx context.Context, t *Tree, under, name string) (_ *Tree, err error) {
	if t.top.shown = path.Clean(name); !filepath.IsLocal(t.top.shown) || strings.ContainsRune(name, 0) {
		return nil, ErrOutside
	}
	if t.top.path, t.top.Entry, err = t.source.resolve(ctx, path.Join(under, name)); err != nil {
		return nil, err
	} else if !t.top.Mode.IsDir() && !t.top.Mode.IsRegular() {
		return nil, ErrSpecial
	}
	return t, nil
}

// As has the Tree, which may be nil, show under another path.
func (t *Tree) As(name string) *Tree {
	if t != nil {
		t.top.shown = name
	}
	return t
}

func (t *Tree) version(n node) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d %d %d", t.id, n.shown, n.target, n.Size, n.Modified.UnixNano(), n.inode, n.changed))
	return fmt.Sprintf("%x", sum[:16])
}

// List returns the page of entries that follows the one at after.
func (t *Tree) List(ctx context.Context, after string) (list client.FileList, err error) {
	_, list.Sandbox = t.source.(onAgent)
	list.Entries = []client.FileEntry{}
	err = t.walk(ctx, client.Span{After: after}, func(n node) error {
		// JSON cannot carry every name, and Next must come back as it is.
		if count := len(list.Entries); count >= pageSize && spelt(list.Entries[count-1].Path) {
			list.Next = list.Entries[count-1].Path
			return fs.SkipAll
		}
		shown := client.FileEntry{Path: n.shown, Modified: n.Modified.UTC()}
		if year := shown.Modified.Year(); year < 0 || year > 9999 { // nor every time
			shown.Modified = time.Time{}
		}
		switch {
		case n.problem != nil:
			shown.Type, shown.Problem = client.TypeOther, n.problem.Error()
		case n.target != "":
			shown.Type, shown.Target, shown.Version = client.TypeLink, n.target, t.version(n)
		case n.Mode.IsDir():
			shown.Type = client.TypeFolder
		default:
			shown.Type, shown.Size, shown.Version = client.TypeFile, n.Size, t.version(n)
		}
		list.Entries = append(list.Entries, shown)
		return nil
	})
	return list, err
}

// spelt reports whether a name is the same after its way through JSON.
func spelt(name string) bool { return !strings.ContainsRune(name, '\uFFFD') }

// walk visits a file, or else what a folder holds within the span.
func (t *Tree) walk(ctx context.Context, span client.Span, visit func(node) error) error {
	if !t.top.Mode.IsDir() {
		return visit(t.top)
	}
	entries, err := t.source.List(ctx, t.top.path)
	if err == nil {
		w := walker{Tree: t, after: inOrder(span.After), before: inOrder(span.Before), visit: visit}
		_, local := t.source.(Folder)
		err = w.folder(ctx, []listed{{t.top, entries}}, !local)
	}
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}

// inOrder spells a path so that a folder's contents sort straight after it.
func inOrder(name string) string { return strings.ReplaceAll(name, "/", "\x00") }

type walker struct {
	*Tree
	after, before string
	visit         func(node) error
	followed      int
}

// listed is a folder that is being walked.
type listed struct {
	node
	entries []Entry
}

// folder walks the last of the open folders. With followed, the way to that may have been through a link.
func (w *walker) folder(ctx context.Context, open []listed, followed bool) error {
	dir := open[len(open)-1]
	for _, entry := range dir.entries {
		n := node{Entry: entry, path: path.Join(dir.path, entry.Name), shown: path.Join(dir.shown, entry.Name)}
		key := inOrder(n.shown)
		if w.before != "" && key >= w.before {
			return fs.SkipAll
		} else if key <= w.after && !strings.HasPrefix(w.after+"\x00", key+"\x00") {
			continue
		}
		if followed {
			if w.followed++; w.followed > maxFollowed {
				return fmt.Errorf("it holds more than %d files and folders", maxFollowed)
			}
		}
		var entries []Entry
		if n, entries, n.problem = w.examine(ctx, n, open); n.problem != nil && !skippable(n.problem) {
			return n.problem
		}
		if key > w.after {
			if err := w.visit(n); err != nil {
				return err
			}
		}
		if n.problem == nil && n.Mode.IsDir() {
			if err := w.folder(ctx, append(open, listed{n, entries}), followed || !entry.Mode.IsDir()); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// examine returns a folder's entries too. A link stays one if its target is in the tree, and otherwise gives way to that.
func (w *walker) examine(ctx context.Context, n node, open []listed) (_ node, entries []Entry, err error) {
	if len(n.shown) > maxPath {
		return n, nil, errLong
	}
	if n.Mode&fs.ModeSymlink != 0 {
		found, target, err := w.source.resolve(ctx, n.path)
		if err != nil {
			return n, nil, err
		}
		if inside, _ := filepath.Rel(w.top.path, found); filepath.IsLocal(inside) && (target.Mode.IsDir() || target.Mode.IsRegular()) {
			n.target, err = filepath.Rel(path.Dir(n.shown), path.Join(w.top.shown, inside))
			return n, nil, err
		}
		n.path, n.Entry = found, target
	}
	if n.Mode.IsRegular() {
		return n, nil, nil
	} else if !n.Mode.IsDir() {
		return n, nil, ErrSpecial
	}
	entries, err = w.source.List(ctx, n.path)
	if err == nil && slices.ContainsFunc(open, func(above listed) bool { return w.isSameFolder(ctx, above, listed{n, entries}) }) {
		err = errLoop
	}
	return n, entries, err
}

// skippable tells what is wrong with one entry from a failure of the agent or the disk.
func skippable(err error) bool {
	return slices.ContainsFunc([]error{ErrOutside, ErrSpecial, errLoop, errLong, fs.ErrNotExist, fs.ErrPermission},
		func(kind error) bool { return errors.Is(err, kind) })
}

// isSameFolder reports whether a folder is its ancestor, reached through a link. Mesos follows links and shows no inode.
func (w *walker) isSameFolder(ctx context.Context, ancestor, here listed) bool {
	if _, local := w.source.(Folder); local {
		return ancestor.path == here.path
	}
	if !slices.EqualFunc(ancestor.entries, here.entries, func(a, b Entry) bool { return a.Name == b.Name }) {
		return false
	}
	cycle := "/" + strings.TrimPrefix(here.path, ancestor.path+"/")
	_, err := w.source.List(ctx, here.path+strings.Repeat(cycle, loopProbe))
	return err == nil || errors.Is(err, ErrOutside) // which is also the answer to too many links
}
