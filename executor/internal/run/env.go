package run

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// DefaultPath is the PATH of a program that is given none. It is also Docker's.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Why a program cannot start.
var (
	ErrNotFound      = errors.New("no such program")
	ErrNotExecutable = errors.New("it is not an executable file")
	ErrNoInterpreter = errors.New("the interpreter or dynamic loader that it names is missing")
)

// Env is a program's environment.
type Env map[string]string

// ParseEnv reads a list of NAME=value.
func ParseEnv(list []string) Env {
	env := make(Env, len(list))
	for _, entry := range list {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	return env
}

// List returns the variables as a sorted list of NAME=value.
func (e Env) List() []string {
	list := make([]string, 0, len(e))
	for name, value := range e {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// AppendPath adds folders to the end of a search path, unless they are on it.
func (e Env) AppendPath(name string, dirs ...string) {
	list := filepath.SplitList(e[name])
	for _, dir := range dirs {
		if !slices.Contains(list, dir) {
			list = append(list, dir)
		}
	}
	e[name] = strings.Join(list, string(filepath.ListSeparator))
}

// LookPath finds a program as a shell with this environment would. The
// standard library's can search only the calling process's own PATH.
func (e Env) LookPath(program string) (string, error) {
	if strings.Contains(program, "/") {
		return program, checkExecutable(program)
	}
	failure := ErrNotFound
	for _, dir := range filepath.SplitList(cmp.Or(e["PATH"], DefaultPath)) {
		path := cmp.Or(dir, ".") + "/" + program
		err := checkExecutable(path)
		if err == nil {
			return path, nil
		}
		if errors.Is(err, ErrNotExecutable) && program != "" {
			failure = err
		}
	}
	return "", failure
}

// LookTool finds one of the host's programs on PATH, in the usual folders or in
// these, or returns "". An agent may give its tasks a PATH that lacks them.
func (e Env) LookTool(program string, dirs ...string) string {
	wider := Env{"PATH": e["PATH"]}
	wider.AppendPath("PATH", slices.Concat(filepath.SplitList(DefaultPath), dirs)...)
	path, _ := wider.LookPath(program)
	return path
}

func checkExecutable(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ErrNotFound
	case err != nil:
		return err
	case info.IsDir() || unix.Access(path, unix.X_OK) != nil:
		return ErrNotExecutable
	}
	return nil
}
