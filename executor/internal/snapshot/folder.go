// Package snapshot keeps an output folder in the sandbox in step with the server's: it fills
// the folder before the command, and sets out for the server what the command has written.
package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	pb "github.com/tfmesos/tfmesos/proto"
)

// Folder is a task's output folder in its sandbox. It is not safe for concurrent use.
type Folder struct {
	sandbox, dir string
	// open returns the files that the task's processes have open for writing, by their full paths.
	open func() []string

	// stored is what the server has, and offered what it will have once it has stored the snapshot with that number.
	stored, offered versions
	number          int64
	// awaited says that the server has asked for a snapshot, and has not yet stored it.
	awaited bool
	// openSince has the files that are open for writing, and heldSince the folders that snapshots have left out.
	openSince, heldSince since
	// used says that some listing has found an entry, or has failed.
	used bool
}

// New takes what the folder has now as known to the server. The sandbox's path must have no link in it.
func New(sandbox string, open func() []string) *Folder {
	f := &Folder{sandbox: sandbox, dir: filepath.Join(sandbox, pb.SandboxOutput), open: open}
	entries, _ := f.list() // what cannot be listed counts as new
	f.stored = versionsOf(entries)
	return f
}

// list returns all that it can, even with an error. Pipes, sockets and devices are no results.
func (f *Folder) list() (entries []*pb.IndexEntry, first error) {
	// The dot lets the command put a link in the folder's place.
	top := f.dir + "/."
	err := filepath.WalkDir(top, func(path string, found fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = found.Info()
		}
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			first = cmp.Or(first, err)
		case err != nil || path == top || info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		case len(entries) == pb.MaxIndexEntries:
			return fmt.Errorf("it holds more than %d files and folders", pb.MaxIndexEntries)
		default:
			entries = append(entries, f.entryOf(path, info))
		}
		return nil //nolint:nilerr // the walk goes on
	})
	err = cmp.Or(err, first)
	f.used = f.used || len(entries) > 0 || err != nil
	return entries, err
}

// Unused reports whether the folder was empty at the start, in each snapshot, and at Finish.
func (f *Folder) Unused() bool { return !f.used }

func (f *Folder) entryOf(path string, info fs.FileInfo) *pb.IndexEntry {
	entry := &pb.IndexEntry{Path: []byte(strings.TrimPrefix(path, f.dir+"/")), Mode: uint32(info.Mode())}
	if info.Mode().IsRegular() {
		entry.Size, entry.Modified = info.Size(), info.ModTime().UnixNano()
	} else if !info.IsDir() {
		target, _ := os.Readlink(path) // it may just have gone
		if strings.HasPrefix(target+"/", f.dir+"/") {
			target, _ = filepath.Rel(filepath.Dir(path), target) // so that it holds wherever the folder goes
		}
		entry.LinkTarget = []byte(target)
	}
	return entry
}

func (f *Folder) pathOf(entry *pb.IndexEntry) string { return filepath.Join(f.dir, string(entry.Path)) }

// versions is a set of entries, as hashes to save memory.
type versions map[uint64]struct{}

var seed = maphash.MakeSeed()

func hashOf(e *pb.IndexEntry) uint64 {
	type version struct {
		path, target   string
		size, modified int64
	}
	return maphash.Comparable(seed, version{string(e.Path), string(e.LinkTarget), e.Size, e.Modified})
}

func versionsOf(entries []*pb.IndexEntry) versions {
	set := make(versions, len(entries))
	for _, entry := range entries {
		set[hashOf(entry)] = struct{}{}
	}
	return set
}

func (v versions) has(entry *pb.IndexEntry) bool {
	_, found := v[hashOf(entry)]
	return found
}

// Finish writes the last index. It copies nothing, so that the task's GPUs are soon free.
func (f *Folder) Finish(writing *pb.Writing) error {
	dir := filepath.Join(f.sandbox, pb.FinalSnapshot)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	entries, err := f.list()
	index := &pb.Index{Entries: entries, Writing: writing}
	if err != nil {
		index.Problem = strings.ToValidUTF8(err.Error(), "?")
	}
	for i, entry := range entries {
		// Mesos puts a file's name in a header as it is, which a line break would end.
		if entry.FileMode().IsRegular() && strings.ContainsFunc(string(entry.Path), unicode.IsControl) {
			entry.Beside = os.Link(f.pathOf(entry), filepath.Join(dir, strconv.Itoa(i))) == nil
		}
	}
	return write(filepath.Join(dir, pb.IndexFile), index)
}

// write replaces a file whole.
func write(path string, message proto.Message) error {
	data, err := proto.Marshal(message)
	if err == nil {
		err = os.WriteFile(path+".new", data, 0o644)
	}
	if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
