package upload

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
	"strings"

	"github.com/docker/go-units"

	"github.com/tfmesos/tfmesos/framework/internal/store"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// named is how many of the largest files or folders a refusal names.
const named = 5

const howToShrink = "list what the job does not need in " + ownIgnore + ", and give it data through a volume or \"fetch\""

// alwaysLeftOut are Git's folder, and the default names of tfmesos's own.
var alwaysLeftOut = []string{".git", "tfmesos-output", "tfmesos-data", tfmesospb.NamesFile}

// An entry is a file, folder or link. Its name is relative to the uploaded folder.
type entry struct {
	name   string
	mode   fs.FileMode
	size   int64
	target string
}

// A listing is what an archive will contain, each folder before its contents.
type listing struct {
	root     string
	rules    *rules
	leaveOut []fs.FileInfo

	entries  []entry
	listed   map[string]bool
	size     int64
	warnings []string
}

// list opens no file but the ignore files, so that too large a folder is refused quickly.
func list(root string, leaveOut []string) (*listing, error) {
	rules, err := newRules(root)
	if err != nil {
		return nil, err
	}
	l := &listing{root: root, rules: rules, listed: map[string]bool{".": true}}
	for _, other := range leaveOut {
		if info, err := os.Stat(other); err == nil {
			l.leaveOut = append(l.leaveOut, info)
		}
	}
	if err := l.walk("."); err != nil {
		return nil, err
	}
	if l.size > MaxBytes {
		return nil, l.tooLarge()
	}
	for _, e := range l.entries {
		if e.target == "" {
			continue
		}
		if to, err := l.resolve(e.name); err == nil && !l.listed[to] {
			l.warn("the link %q leads to %q, which is left out", e.name, to)
		}
	}
	return l, nil
}

func (l *listing) walk(folder string) error {
	children, err := os.ReadDir(filepath.Join(l.root, folder))
	if err == nil {
		err = l.rules.enter(folder)
	}
	if err != nil {
		return unreadable(err)
	}
	for _, child := range children {
		if err := l.visit(path.Join(folder, child.Name()), child); err != nil {
			return err
		}
		if len(l.entries) > MaxEntries {
			return l.tooMany()
		}
	}
	return nil
}

func (l *listing) visit(name string, child fs.DirEntry) error {
	ignored, wholly, err := l.rules.match(name, child.IsDir())
	if err != nil || wholly || ignored && !child.IsDir() || slices.Contains(alwaysLeftOut, child.Name()) {
		return err
	}
	info, err := child.Info()
	switch {
	case errors.Is(err, fs.ErrNotExist): // an editor's temporary file, say
	case err != nil:
		return unreadable(err)
	case slices.ContainsFunc(l.leaveOut, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
	case info.IsDir() && isDataFolder(filepath.Join(l.root, name)):
	case info.IsDir():
		if !ignored {
			l.add(entry{name: name, mode: fs.ModeDir})
		}
		return l.walk(name)
	case info.Mode().IsRegular():
		l.add(entry{name: name, mode: info.Mode(), size: info.Size()})
	case info.Mode()&fs.ModeSymlink != 0:
		return l.addLink(name)
	default:
		l.warn("%q is left out: it is not a file, a folder or a link", name)
	}
	return nil
}

// isDataFolder recognises a server's folder under any name, which only that server was told.
func isDataFolder(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, store.FileName))
	return err == nil
}

func (l *listing) add(e entry) {
	if parent := path.Dir(e.name); !l.listed[parent] {
		l.add(entry{name: parent, mode: fs.ModeDir})
	}
	l.entries, l.listed[e.name] = append(l.entries, e), true
	l.size += e.size
}

// addLink keeps a link's text where that will mean the same in the sandbox, and otherwise makes it relative.
func (l *listing) addLink(name string) error {
	text, err := os.Readlink(filepath.Join(l.root, name))
	if err != nil {
		return unreadable(err)
	}
	target := text
	if to, err := l.resolve(name); err == nil && (!filepath.IsLocal(to) || !staysInside(name, text)) {
		if target, err = filepath.Rel(path.Dir(name), to); err != nil {
			return err
		}
	}
	if staysInside(name, target) {
		l.add(entry{name: name, mode: fs.ModeSymlink, target: target})
	} else {
		l.warn("the link %q is left out: it leads to %q, outside the folder", name, text)
	}
	return nil
}

// resolve returns where a link ends, relative to the root.
func (l *listing) resolve(name string) (string, error) {
	to, err := filepath.EvalSymlinks(filepath.Join(l.root, name))
	if err != nil {
		return "", err
	}
	return filepath.Rel(l.root, to)
}

func (l *listing) warn(format string, args ...any) {
	l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
}

func (l *listing) tooLarge() error {
	files, folders := map[string]int64{}, map[string]int64{}
	for _, e := range l.entries {
		if e.size > 0 {
			files[e.name] = e.size
		}
		if top, _, nested := strings.Cut(e.name, "/"); nested {
			folders[top+"/"] += e.size
		}
	}
	show := func(size int64) string { return units.BytesSize(float64(size)) }
	largest := "The largest files are " + leaders(files, show)
	if len(folders) > 0 {
		largest += ", and the largest folders " + leaders(folders, show)
	}
	return fmt.Errorf("it holds %s, and %w. %s; %s", show(l.size), ErrTooLarge, largest, howToShrink)
}

func (l *listing) tooMany() error {
	counts := map[string]int64{}
	for _, e := range l.entries {
		top, _, nested := strings.Cut(e.name, "/")
		if !nested {
			top = "."
		}
		counts[top+"/"]++
	}
	return fmt.Errorf("it has too many files: %w. Of those counted so far, most are in %s; %s",
		ErrTooLarge, leaders(counts, func(n int64) string { return fmt.Sprint(n) }), howToShrink)
}

// leaders lists the names with the greatest amounts.
func leaders(amounts map[string]int64, show func(int64) string) string {
	names := slices.SortedFunc(maps.Keys(amounts), func(a, b string) int {
		return cmp.Or(cmp.Compare(amounts[b], amounts[a]), cmp.Compare(a, b))
	})
	names = names[:min(len(names), named)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%q (%s)", name, show(amounts[name]))
	}
	return strings.Join(names, ", ")
}

func unreadable(err error) error {
	return fmt.Errorf("%w; make it readable, or list it in %s", err, ownIgnore)
}
