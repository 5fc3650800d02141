// Package transfer brings a file or a folder out of a sandbox as a tar archive.
// Neither end trusts the sandbox, which contains whatever its task put there.
package transfer

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// Top is the name of the file or folder that was asked for, in an archive of the whole sandbox.
const Top = "sandbox"

const (
	chunkSize = 1 << 20
	// leftOutKey is the key of a pax global header that names something left out. Other programs ignore it.
	leftOutKey = "comment"
	// loopProbe is how often a path must repeat, and still exist, to be taken for a loop.
	loopProbe = 8
	// maxEntries bounds a sandbox whose links make it all but endless.
	maxEntries = 1_000_000
)

var (
	// ErrOutside marks a path that leaves the sandbox, as it is written or through a link.
	ErrOutside = errors.New("it leads out of the sandbox")
	// ErrSpecial marks what has no contents to copy. Opening a named pipe would hang a Mesos agent's file server.
	ErrSpecial = errors.New("it is neither a file nor a folder in the sandbox")

	errLoop = errors.New("it is a link to a folder above it")
)

// Entry is something in a folder. Where it is a link, all but the name are its target's.
type Entry struct {
	Name     string
	Mode     fs.FileMode
	Modified time.Time
}

// Sandbox reads files by paths that fs.ValidPath accepts. Its errors wrap ErrOutside or fs.ErrNotExist where they apply.
type Sandbox interface {
	List(ctx context.Context, dir string) ([]Entry, error)
	// Read returns up to length bytes, and the file's size.
	Read(ctx context.Context, name string, offset, length int64) ([]byte, int64, error)
}

// Pack writes an archive of name, whose entries start with its last element.
// It writes nothing before it knows that name can be read.
func Pack(ctx context.Context, w io.Writer, sandbox Sandbox, name string) error {
	name = path.Clean(name)
	if !fs.ValidPath(name) || strings.ContainsRune(name, 0) {
		return ErrOutside
	}
	entry := Entry{Name: Top, Mode: fs.ModeDir | 0o755, Modified: time.Now()}
	if name != "." {
		siblings, err := sandbox.List(ctx, path.Dir(name))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(siblings, func(e Entry) bool { return e.Name == path.Base(name) })
		if i < 0 {
			return fs.ErrNotExist
		}
		entry = siblings[i]
	}
	p := packer{archive: tar.NewWriter(w), sandbox: sandbox}
	if err := p.add(ctx, name, entry.Name, entry, nil); err != nil {
		return err
	}
	return p.archive.Close()
}

type packer struct {
	archive *tar.Writer
	sandbox Sandbox
	entries int
}

// folder is one that is being packed.
type folder struct {
	path    string
	entries []Entry
}

// unread marks an error that came before any of its entry was written, so that the archive can go on.
type unread struct{ error }

func (u unread) Unwrap() error { return u.error }

func (p *packer) add(ctx context.Context, from, as string, entry Entry, above []folder) error {
	if p.entries++; p.entries > maxEntries {
		return fmt.Errorf("it holds more than %d files and folders", maxEntries)
	}
	header := &tar.Header{Name: as, Mode: int64(entry.Mode.Perm()), ModTime: entry.Modified, Format: tar.FormatPAX}
	switch {
	case entry.Mode.IsDir():
		return p.addFolder(ctx, from, header, above)
	case entry.Mode.IsRegular():
		return p.addFile(ctx, from, header)
	}
	return unread{ErrSpecial}
}

func (p *packer) addFolder(ctx context.Context, from string, header *tar.Header, above []folder) error {
	entries, err := p.sandbox.List(ctx, from)
	if err != nil {
		return unread{err}
	}
	here := folder{from, entries}
	if slices.ContainsFunc(above, func(ancestor folder) bool { return p.isSameFolder(ctx, ancestor, here) }) {
		return unread{errLoop}
	}
	header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(from, entry.Name)
		err := p.add(ctx, name, header.Name+entry.Name, entry, append(above, here))
		if errors.As(err, new(unread)) && skippable(err) {
			err = p.archive.WriteHeader(&tar.Header{
				Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{leftOutKey: fmt.Sprintf("%q: %v", name, err)},
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// skippable tells what is wrong with one entry from a failure of the agent.
func skippable(err error) bool {
	return errors.Is(err, ErrOutside) || errors.Is(err, ErrSpecial) || errors.Is(err, errLoop) || errors.Is(err, fs.ErrNotExist)
}

// isSameFolder reports whether a folder is its ancestor, reached through a link. Mesos follows links and shows no inode.
func (p *packer) isSameFolder(ctx context.Context, ancestor, here folder) bool {
	if !slices.EqualFunc(ancestor.entries, here.entries, func(a, b Entry) bool { return a.Name == b.Name }) {
		return false
	}
	cycle := "/" + strings.TrimPrefix(here.path, ancestor.path+"/")
	_, err := p.sandbox.List(ctx, here.path+strings.Repeat(cycle, loopProbe))
	return err == nil || errors.Is(err, ErrOutside) // which is also the answer to too many links
}

// addFile copies a file. Of one that grows, it copies only what was there at the first read.
func (p *packer) addFile(ctx context.Context, from string, header *tar.Header) error {
	data, size, err := p.sandbox.Read(ctx, from, 0, chunkSize)
	if err != nil {
		return unread{err}
	}
	header.Typeflag, header.Size = tar.TypeReg, size
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	for done := int64(0); done < size; {
		if len(data) == 0 {
			return fmt.Errorf("%q shrank while it was being copied", from)
		}
		n, err := p.archive.Write(data[:min(int64(len(data)), size-done)])
		if done += int64(n); err == nil && done < size {
			data, _, err = p.sandbox.Read(ctx, from, done, min(chunkSize, size-done))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
