package secret

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// Store is the folder of the secrets that jobs can ask for: one file for each, under users/NAME
// for a user's jobs, operator for jobs that have no owner, and shared for all. "" is a server without one.
type Store string

// Find returns the file, within the store, that an owner's job gets for a source.
func (s Store) Find(owner, source string) (string, error) {
	if s == "" {
		return "", errors.New(`this scheduler has no secrets; its operator names their folder with "secretsDir" in its config file`)
	}
	if !fs.ValidPath(source) {
		return "", fmt.Errorf("%q is not a secret's name", source)
	}
	own := "operator"
	if owner != "" {
		own = path.Join("users", owner)
	}
	files := []string{path.Join(own, source), path.Join("shared", source)}
	for _, file := range files {
		if _, err := s.Read(file); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return file, err
		}
	}
	return "", fmt.Errorf(`there is no secret %q; the operator puts it in %s or %s, under the scheduler's "secretsDir"`, source, files[0], files[1])
}

// Read returns the bytes of a file that Find named. Its errors quote none of them.
func (s Store) Read(file string) ([]byte, error) {
	if s == "" || !filepath.IsLocal(file) {
		return nil, fmt.Errorf(`the scheduler has no secret %q; see "secretsDir" in its config file`, file)
	}
	// Opening a pipe would otherwise block every launch.
	opened, err := os.OpenFile(filepath.Join(string(s), file), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("the scheduler cannot read the secret %s: %w", file, errors.Unwrap(err))
	}
	defer opened.Close()
	if info, err := opened.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("the secret %s is not a plain file", file)
	}
	data, err := io.ReadAll(io.LimitReader(opened, maxSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the scheduler cannot read the secret %s: %w", file, errors.Unwrap(err))
	case len(data) > maxSize:
		return nil, fmt.Errorf("the secret %s is larger than %d KiB", file, maxSize>>10)
	}
	return data, nil
}

// Value returns what a task gets: a file's bytes as they are, or for a variable its text, as the function Read gives it.
func (s Store) Value(file string, variable bool) ([]byte, error) {
	data, err := s.Read(file)
	if err != nil || !variable {
		return data, err
	}
	text, err := decode("the secret "+file, data)
	return []byte(text), err
}
