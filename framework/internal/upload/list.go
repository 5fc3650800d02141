package upload

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/store"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// The reasons for leaving something out, beside the name of an ignore file.
const (
	// Credentials are sent only if a line of OwnIgnore spells out their name.
	Credentials = "credentials"
	// OwnFiles are those that tfmesos has written, to which the same applies.
	OwnFiles = "tfmesos's own"
	// history is Git's folder, which nobody expects to be sent.
	history = "history"
)

// An entry is a file, folder or link. Its name is relative to the uploaded folder.
type entry struct {
	name     string
	mode     fs.FileMode
	size     int64
	modified time.Time
	target   string
}

// An Omission is a file that is not sent, or a folder with all that it holds. A folder's name ends in a slash.
type Omission struct {
	Name string
	// Reason is Credentials, OwnFiles, or the ignore file that names it.
	Reason string
}

// A listing is what an archive will contain, each folder before its contents.
type listing struct {
	Options
	root string
	// secrets and output are the options' paths, by identity.
	secrets, output []fs.FileInfo
	buffer          []byte

	entries  []entry
	listed   map[string]bool
	size     int64
	leftOut  []Omission
	outside  []string // the links that lead out of the folder
	warnings []string
}

func (o Options) list(root string) (*listing, error) {
	l, err := o.walkAll(root)
	if len(l.Secrets) > len(o.Secrets) { // a config file in the folder may have named what came before it
		l, err = l.walkAll(root)
	}
	switch {
	case err != nil:
		return nil, err
	case l.size > MaxBytes:
		return nil, l.tooLarge()
	case len(l.outside) > maxNamed:
		l.outside = append(l.outside[:maxNamed], fmt.Sprintf("and %d more", len(l.outside)-maxNamed))
		fallthrough
	case len(l.outside) > 0:
		return nil, fmt.Errorf("a link that leads out of the folder would be broken in the task: %s; put a copy in its place, "+
			"upload a folder that holds both, or list the link in %s and give the job a volume", strings.Join(l.outside, ", "), OwnIgnore)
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

func (o Options) walkAll(root string) (*listing, error) {
	l := &listing{
		Options: o, root: root, secrets: identities(o.Secrets...), output: identities(o.Output),
		buffer: make([]byte, headBytes), listed: map[string]bool{".": true},
	}
	r, err := newRules(root)
	if err != nil {
		return l, err
	}
	var withheld string
	for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && isOneOf(info, l.secrets) || endsWithOne(dir, credentialFolders) {
			withheld = Credentials
		}
	}
	return l, l.walk(".", r, withheld)
}

func identities(paths ...string) (infos []fs.FileInfo) {
	for _, file := range paths {
		if info, err := os.Stat(file); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}

func isOneOf(info fs.FileInfo, others []fs.FileInfo) bool {
	return slices.ContainsFunc(others, func(other fs.FileInfo) bool { return os.SameFile(info, other) })
}

// walk lists a folder. If that is withheld for a reason, so is all in it that the user has not named.
func (l *listing) walk(folder string, r rules, withheld string) error {
	dir := filepath.Join(l.root, folder)
	children, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(err)
	}
	for _, child := range children {
		l.noteConfig(filepath.Join(dir, child.Name()), child)
	}
	for _, child := range children {
		if err := l.visit(path.Join(folder, child.Name()), child, r, withheld); err != nil {
			return err
		}
		if len(l.entries) > MaxEntries {
			return l.tooMany()
		}
	}
	return nil
}

// noteConfig adds the secrets that a file names, if it is a config file of tfmesos's. One that is ignored counts too.
func (l *listing) noteConfig(file string, child fs.DirEntry) {
	if l.SecretsOf == nil || !child.Type().IsRegular() || !strings.HasPrefix(path.Ext(file), ".json") {
		return
	}
	if head, err := readHead(file, l.buffer); err == nil && len(head) < headBytes {
		named := l.SecretsOf(file, head)
		l.Secrets, l.secrets = append(l.Secrets, named...), append(l.secrets, identities(named...)...)
	}
}

func (l *listing) visit(name string, child fs.DirEntry, r rules, withheld string) error {
	file, isFolder := filepath.Join(l.root, name), child.IsDir()
	info, err := child.Info()
	if errors.Is(err, fs.ErrNotExist) { // an editor's temporary file, say
		return nil
	} else if err != nil {
		return unreadable(err)
	}

	var ignoredBy string
	if r.names(file, isFolder) && name != tfmesospb.NamesFile {
		withheld = ""
	} else if withheld == "" {
		if withheld = l.withheldByPath(name, info); withheld == "" {
			if ignoredBy, err = r.ignoredBy(file, isFolder); err != nil {
				return err
			}
		}
		// A folder that is too large will be refused, and need not be read.
		if withheld == "" && ignoredBy == "" && info.Mode().IsRegular() && l.size <= MaxBytes {
			head, err := readHead(file, l.buffer)
			if err != nil {
				return unreadable(err)
			} else if holdsCredentials(file, head, l.SecretValues) {
				withheld = Credentials
			}
		}
	}

	switch reason := withheld + ignoredBy; {
	case isFolder:
		return l.visitFolder(entry{name: name, mode: fs.ModeDir, modified: info.ModTime()}, r, withheld, ignoredBy)
	case reason != "":
		l.omit(name, reason)
	case info.Mode().IsRegular():
		l.add(entry{name: name, mode: info.Mode(), size: info.Size(), modified: info.ModTime()})
	case info.Mode()&fs.ModeSymlink != 0:
		return l.addLink(name)
	default:
		l.warn("%q is left out: it is not a file, a folder or a link", name)
	}
	return nil
}

// withheldByPath returns the reason, if there is one, to leave something out whatever Git says of it.
func (l *listing) withheldByPath(name string, info fs.FileInfo) string {
	switch base, file := path.Base(name), filepath.Join(l.root, name); {
	case base == ".git":
		return history
	case base == "tfmesos-data", base == "tfmesos-output", name == tfmesospb.NamesFile, isOneOf(info, l.output):
		return OwnFiles
	case isOneOf(info, l.secrets), info.IsDir() && isCredentialsFolder(file), !info.IsDir() && isCredentialsName(file),
		// The uploaded folder may itself be a server's.
		(name == "uploads" || name == "cluster") && exists(l.root, store.FileName):
		return Credentials
	}
	return ""
}

func (l *listing) visitFolder(folder entry, r rules, withheld, ignoredBy string) error {
	dir, reason := filepath.Join(l.root, folder.name), withheld+ignoredBy
	entries, omissions := len(l.entries), len(l.leftOut)
	if reason == "" || r.hasExceptionIn(dir, ignoredBy) {
		inner, err := r.enter(dir, reason == "")
		if err != nil {
			return err
		}
		l.add(folder)
		if err := l.walk(folder.name, inner, withheld); err != nil || reason == "" || len(l.entries) > entries+1 {
			return err
		}
	}
	l.entries, l.leftOut = l.entries[:entries], l.leftOut[:omissions]
	delete(l.listed, folder.name)
	l.omit(folder.name+"/", reason)
	return nil
}

func (l *listing) add(e entry) {
	l.entries, l.listed[e.name] = append(l.entries, e), true
	l.size += e.size
}

func (l *listing) omit(name, reason string) {
	if reason != history {
		l.leftOut = append(l.leftOut, Omission{name, reason})
	}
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
		l.outside = append(l.outside, fmt.Sprintf("%q (to %q)", name, text))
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

func unreadable(err error) error {
	return fmt.Errorf("%w; make it readable, or list it in %s", err, OwnIgnore)
}
