package simulated

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Tasks run as any user, so these modes are set whatever the umask.
const (
	dirMode     fs.FileMode = 0o755
	fileMode    fs.FileMode = 0o644
	programMode fs.FileMode = 0o755
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// makeDir makes dir and its missing parents. It leaves existing ones as they are.
func makeDir(dir string) error {
	if exists(dir) {
		return nil
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, dirMode); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, dirMode)
}

func makeNode(path string) error {
	if exists(path) {
		return nil
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	return os.Symlink(os.DevNull, path)
}

func removeFile(path string) error {
	if !exists(path) {
		return nil
	}
	return os.Remove(path)
}

// readWord returns the text of a file that may be absent.
func readWord(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// setFile removes the file if there is no text.
func setFile(path, text string) error {
	if text == "" {
		return removeFile(path)
	}
	return updateFile(path, text, fileMode)
}

// updateFile leaves a file alone if it already contains the text. Otherwise it replaces
// it atomically, since a running task may be reading it or have it mapped.
func updateFile(path, text string, mode fs.FileMode) error {
	if old, err := os.ReadFile(path); err == nil && string(old) == text {
		return nil
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(text), mode, renameio.WithTempDir(filepath.Dir(path)), renameio.IgnoreUmask())
}

// lockDir waits for other processes that are preparing dir, so that all of them
// end up with the same UUIDs.
func lockDir(dir string) (unlock func(), err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for {
		if err = unix.Flock(int(f.Fd()), unix.LOCK_EX); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return func() { _ = f.Close() }, nil
}
