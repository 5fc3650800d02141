package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// Env names the config file. The value /dev/null, like any empty file, means no settings.
const Env = "TFMESOS_CONFIG"

// systemFile is a variable so that tests can move it.
var systemFile = "/etc/tfmesos/config.json"

// Load reads the file at path, or else the one that Env names, or else the
// first of the user's and the system's that exists. With none, the File is empty.
// A file that was refused still yields its warnings.
func Load(path string) (File, error) {
	if named := cmp.Or(path, os.Getenv(Env)); named != "" {
		file, err := readFile(named)
		if unread, ok := errors.AsType[*fs.PathError](err); ok {
			source := "--config"
			if path == "" {
				source = Env
			}
			err = &spec.Error{Problems: []spec.Problem{{
				File: named, Message: unread.Err.Error(), Fix: fmt.Sprintf("set %s to a config file, or to %s for none", source, os.DevNull),
			}}}
		}
		return file, err
	}
	for _, path := range usualPlaces() {
		file, err := readFile(path)
		_, missing := os.Lstat(path) // a link that leads nowhere is not missing
		unread, failed := errors.AsType[*fs.PathError](err)
		switch {
		case !failed:
			return file, err
		case errors.Is(missing, fs.ErrNotExist), errors.Is(missing, syscall.ENOTDIR):
		case path != systemFile && errors.Is(missing, fs.ErrPermission) && !inOwnHome():
			// HOME is another account's, as it is after su or setpriv.
		case path == systemFile && errors.Is(err, fs.ErrPermission):
			// A service's own file must not keep other users from running anything.
			return File{Unread: path}, nil
		default:
			return File{}, &spec.Error{Problems: []spec.Problem{{
				File: path, Message: unread.Err.Error(), Fix: fmt.Sprintf("mend or remove it, or set %s=%s for no settings", Env, os.DevNull),
			}}}
		}
	}
	return File{}, nil
}

func inOwnHome() bool {
	info, err := os.Stat(os.Getenv("HOME"))
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

func usualPlaces() []string {
	dir := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return []string{systemFile}
		}
		dir = filepath.Join(home, ".config")
	}
	return []string{filepath.Join(dir, "tfmesos", "config.json"), systemFile}
}

func readFile(path string) (File, error) {
	path, err := expandHome(path)
	if err != nil {
		return File{}, err
	}
	opened, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, maxSize+1))
	if err != nil {
		return File{}, err
	}
	file, err := Parse(path, data)
	if info, statErr := opened.Stat(); err == nil && statErr == nil {
		file.Stream = !info.Mode().IsRegular()
	}
	return file, err
}
