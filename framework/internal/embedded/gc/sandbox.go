package gc

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// NoteFile takes the place of a sandbox's files, and lists them.
const NoteFile = "tfmesos-removed.txt"

// maxListed is how many names the note has.
const maxListed = 100

var logNames = []string{"stdout", "stderr", "stdout.timed", "stderr.timed"}

// sandbox is a folder executors/ID/runs/RUN. Its task may have left links in it, so all changes go through an os.Root.
type sandbox struct {
	dir      string
	launched time.Time
	// files and logs are the bytes that removeFiles and cutLogs would free, or 0 if that is negligible.
	files, logs int64
}

func (s *sandbox) executorDir() string { return filepath.Dir(filepath.Dir(s.dir)) }
func (s *sandbox) executorID() string  { return filepath.Base(s.executorDir()) }

func measure(dir string) (*sandbox, error) {
	runs, err := os.Stat(filepath.Dir(dir))
	if err != nil {
		return nil, err
	}
	s := &sandbox{dir: dir, launched: runs.ModTime()}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // what cannot be read is not counted
		}
		if info, err := entry.Info(); err == nil {
			taken := info.Sys().(*syscall.Stat_t).Blocks * 512
			if !slices.Contains(logNames, name) {
				s.files += taken
			} else if taken > 2*negligible {
				s.logs += taken - negligible
			}
		}
		return nil
	})
	if s.files < negligible {
		s.files = 0
	}
	return s, nil
}

func (s *sandbox) remove() error {
	s.files, s.logs = 0, 0
	root, err := os.OpenRoot(filepath.Dir(s.executorDir()))
	if err != nil {
		return err
	}
	defer root.Close()
	return removeAll(root, s.executorID())
}

// removeAll also removes read-only folders, such as those of Go's and Conda's caches.
func removeAll(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	_ = fs.WalkDir(root.FS(), name, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700) // the removal reports what is left
		}
		return nil
	})
	return root.RemoveAll(name)
}

// removeFiles leaves the logs, and a note.
func (s *sandbox) removeFiles(why string) error {
	if s.files == 0 {
		return nil
	}
	size := s.files
	s.files = 0
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), ".")
	var names []string
	for _, entry := range entries {
		if !slices.Contains(logNames, entry.Name()) {
			names, err = append(names, entry.Name()), errors.Join(err, removeAll(root, entry.Name()))
		}
	}
	if len(names) > maxListed {
		names = append(names[:maxListed], fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	note := fmt.Sprintf("tfmesos removed these files (%d KiB) at %s, since %s:\n%s\n",
		size>>10, time.Now().UTC().Format(time.RFC3339), why, strings.Join(names, "\n"))
	return errors.Join(err, create(root, NoteFile, []byte(note)))
}

// cutLogs leaves the end of each long log.
func (s *sandbox) cutLogs() error {
	if s.logs == 0 {
		return nil
	}
	s.logs = 0
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range logNames {
		if info, statErr := root.Lstat(name); statErr == nil && info.Mode().IsRegular() && info.Size() > 2*negligible {
			err = errors.Join(err, cutLog(root, name, info.Size()-negligible))
		}
	}
	return err
}

func cutLog(root *os.Root, name string, dropped int64) error {
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	end, err := io.ReadAll(io.NewSectionReader(file, dropped, negligible))
	// The old file goes first, since the disk may have no room for both.
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	} else if err := root.Remove(name); err != nil {
		return err
	}
	return create(root, name, fmt.Appendf(nil, "tfmesos: dropped the first %d bytes of this log, since the server's disk was nearly full\n%s", dropped, end))
}

func create(root *os.Root, name string, data []byte) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
