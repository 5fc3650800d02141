// Package sandbox lays out executors' working directories as Mesos does, and reads from them.
package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// ErrInvalid marks a path that names no regular file inside its sandbox.
var ErrInvalid = errors.New("invalid path")

// A Store is the directory that contains one agent's sandboxes. It keeps nothing
// in memory, so the sandboxes of an earlier cluster can still be read.
type Store string

// A Sandbox is the directory of one run of an executor.
type Sandbox struct {
	Dir            string
	Owner          User
	Stdout, Stderr *os.File
}

// Create makes a sandbox, and marks it as the executor's latest.
func (s Store) Create(framework, executor, container string, owner User) (*Sandbox, error) {
	runs := filepath.Join(string(s), "frameworks", framework, "executors", executor, "runs")
	box := &Sandbox{Dir: filepath.Join(runs, container), Owner: owner}
	// Only root starts tasks as other accounts, which have to pass the folders above. Docker passes any.
	above := os.FileMode(0o700)
	if os.Geteuid() == 0 {
		above = 0o711
	}
	if err := os.MkdirAll(box.Dir, above); err != nil {
		return nil, err
	}
	for dir, workDir := runs, filepath.Dir(filepath.Dir(string(s))); above != 0o700 && len(dir) > len(workDir); dir = filepath.Dir(dir) {
		if err := os.Chmod(dir, above); err != nil { // whatever the umask
			return nil, err
		}
	}
	if err := os.Chmod(box.Dir, 0o750); err != nil {
		return nil, err
	}
	if err := renameio.Symlink(container, filepath.Join(runs, "latest")); err != nil {
		return nil, err
	}

	const flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	var outErr, errErr error
	box.Stdout, outErr = os.OpenFile(filepath.Join(box.Dir, "stdout"), flags, 0o644)
	box.Stderr, errErr = os.OpenFile(filepath.Join(box.Dir, "stderr"), flags, 0o644)
	if err := errors.Join(outErr, errErr, box.Chown()); err != nil {
		box.Close()
		return nil, err
	}
	return box, nil
}

// Chown gives the sandbox and all that is in it to its owner.
func (b *Sandbox) Chown() error {
	if b.Owner.Credential == nil {
		return nil
	}
	return filepath.WalkDir(b.Dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(b.Owner.Credential.Uid), int(b.Owner.Credential.Gid))
	})
}

// Close closes the log files. The sandbox stays.
func (b *Sandbox) Close() {
	_, _ = b.Stdout.Close(), b.Stderr.Close() // unbuffered, so nothing can be lost
}

// Read returns up to length bytes of a file, but no more than 16 pages, and the
// file's size. The path is /frameworks/ID/executors/ID/runs/latest/NAME, or the
// file's path on the host.
func (s Store) Read(path string, offset, length uint64) (data []byte, size uint64, err error) {
	file, size, err := s.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	if offset >= size {
		return []byte{}, size, nil
	}
	data = make([]byte, min(length, size-offset, 16*uint64(os.Getpagesize())))
	n, err := file.ReadAt(data, int64(offset))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	return data[:n], size, nil
}

// Open returns a regular file and its size, given a path as for Read.
func (s Store) Open(path string) (*os.File, uint64, error) {
	file, err := s.open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%w: not a regular file", ErrInvalid)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, uint64(info.Size()), nil
}

func (s Store) open(path string) (*os.File, error) {
	const depth = 6 // frameworks/ID/executors/ID/runs/RUN
	parts := strings.FieldsFunc(strings.TrimPrefix(path, string(s)), func(c rune) bool { return c == '/' })
	if len(parts) < depth || parts[0] != "frameworks" || parts[2] != "executors" || parts[4] != "runs" {
		return nil, fs.ErrNotExist
	}
	run := strings.Join(parts[:depth], "/")
	if !fs.ValidPath(run) {
		return nil, fs.ErrNotExist
	}
	root, err := os.OpenRoot(filepath.Join(string(s), run))
	if err != nil {
		return nil, fs.ErrNotExist
	}
	defer root.Close()

	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := root.OpenFile(filepath.Join(".", filepath.Join(parts[depth:]...)), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ENOTDIR) {
		return nil, fs.ErrNotExist
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return file, err
}
