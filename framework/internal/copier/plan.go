package copier

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

// fewFiles are synced one by one. For more, it is quicker to sync their file system.
const fewFiles = 100

// plan is all that one copy changes in an output folder. It is stored before its first step,
// and each step can be repeated, so that a crash cannot leave half of a checkpoint.
type plan struct {
	// Removals come first, each file before its folder.
	Removals []string
	Steps    []step
	// Ledger is the task's, once all is done.
	Ledger *ledger
}

// step makes a folder, or moves a downloaded file into place.
type step struct {
	Path     string
	IsDir    bool
	Position int
	// Displaced, if set, is where what is at Path goes first.
	Displaced string
}

func (t *task) hasPlan() bool {
	_, err := os.Stat(filepath.Join(t.dir, planFile))
	return err == nil
}

func (t *task) commit(output *os.Root, p *plan) error {
	if len(p.Steps) > fewFiles {
		if err := disk.SyncAll(t.dir); err != nil {
			return err
		}
	} else if len(p.Steps) > 0 {
		if err := disk.Sync(t.incomingDir()); err != nil {
			return err
		}
	}
	if err := t.write(planFile, p); err != nil {
		return err
	}
	return t.carryOut(output, p)
}

func (t *task) resumePlan() error {
	var p plan
	if err := t.read(planFile, &p); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer t.folders.lock(t.run.OutputDir)()
	output, err := openOutput(t.run.OutputDir)
	if err != nil {
		return err
	}
	defer output.Close()
	return t.carryOut(output, &p)
}

func (t *task) carryOut(output *os.Root, p *plan) error {
	if len(p.Removals) > 0 {
		for _, name := range p.Removals {
			_ = output.Remove(name) // a folder may have another task's files
		}
		// A later step may put something else under one of these names.
		if p.Removals = nil; len(p.Steps) > 0 {
			if err := t.write(planFile, p); err != nil {
				return err
			}
		}
	}
	m := mover{output: output, sync: len(p.Steps) <= fewFiles}
	defer m.leave() //nolint:errcheck // after another error
	for _, s := range p.Steps {
		err := m.take(s, t.incoming(s.Position))
		if err != nil && !diskFails(err) && !s.IsDir { // another task has put a file or a link where a folder should be
			p.Ledger.Conflicts.add(s.Path)
			err = m.take(step{Path: t.aside(s.Path)}, t.incoming(s.Position))
		}
		if diskFails(err) {
			return err
		} else if err != nil && !s.IsDir {
			p.Ledger.Missing = cmp.Or(p.Ledger.Missing, strconv.Quote(s.Path)+": "+err.Error())
		}
	}
	err := m.leave()
	if err == nil && !m.sync {
		err = disk.SyncAll(t.dir)
	}
	if err == nil {
		err = t.write(ledgerFile, p.Ledger)
	}
	if err != nil {
		return err
	}
	return cmp.Or(os.Remove(filepath.Join(t.dir, planFile)), disk.Sync(t.dir))
}

// diskFails tells what may pass from what is wrong with a name.
func diskFails(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	return slices.Contains([]unix.Errno{unix.ENOSPC, unix.EDQUOT, unix.EIO, unix.EROFS, unix.EMFILE, unix.ENFILE}, errno)
}

// mover keeps the folder of its last step open. No link leads it out of the output folder.
type mover struct {
	output *os.Root
	sync   bool
	name   string
	folder *os.File
}

func (m *mover) take(s step, from string) error {
	if _, err := os.Lstat(from); !s.IsDir && errors.Is(err, fs.ErrNotExist) {
		return nil // it has been moved before a crash
	}
	if there, err := m.output.Lstat(s.Path); s.Displaced != "" && err == nil && (!s.IsDir || !there.IsDir()) {
		if err := cmp.Or(m.output.MkdirAll(path.Dir(s.Displaced), 0o755), m.output.Rename(s.Path, s.Displaced)); err != nil {
			return err
		}
	}
	if s.IsDir {
		return m.enter(s.Path)
	}
	if err := m.enter(path.Dir(s.Path)); err != nil {
		return err
	}
	if err := unix.Renameat(unix.AT_FDCWD, from, int(m.folder.Fd()), path.Base(s.Path)); err != nil {
		return &fs.PathError{Op: "move", Path: s.Path, Err: err}
	}
	return nil
}

func (m *mover) enter(name string) (err error) {
	if m.folder != nil && m.name == name {
		return nil
	}
	if err := cmp.Or(m.leave(), m.output.MkdirAll(name, 0o755)); err != nil {
		return err
	}
	m.name = name
	m.folder, err = m.output.Open(name)
	return err
}

func (m *mover) leave() (err error) {
	if m.folder == nil {
		return nil
	}
	if m.sync {
		err = m.folder.Sync()
	}
	err, m.folder = cmp.Or(err, m.folder.Close()), nil
	return err
}
