package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

// folder is the absolute path of the folder that contains the file.
type folder string

// path returns the absolute form of a path in the file, or "" if it is empty or was refused.
func (dir folder) path(v doc.Value) string {
	const fix = "write the path in full, relative to this file, or starting with ~/"
	given := text(v)
	path, err := expandHome(given)
	switch {
	case given == "":
	case v.Kind() == doc.Bool:
		v.Refuse("must be a path, not "+v.Describe(), fix)
	case err != nil:
		v.Refuse(err.Error(), fix)
	case strings.HasPrefix(given, "$"), strings.Contains(given, "${"):
		v.Refuse(v.Describe()+" would be taken letter for letter, since no shell reads it", fix)
	case filepath.IsAbs(path):
		return path
	default:
		return filepath.Join(string(dir), path)
	}
	return ""
}

func expandHome(path string) (string, error) {
	first, rest, _ := strings.Cut(path, "/")
	if !strings.HasPrefix(first, "~") {
		return path, nil
	}
	if first != "~" {
		return "", fmt.Errorf("%q names another user's home, and only ~ is expanded", first)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("~ means nothing here, since HOME is not set")
	}
	return filepath.Join(home, rest), nil
}

// readDockerConfig takes true for the file that the docker command uses, or the path of a file or its folder.
func readDockerConfig(v doc.Value, dir folder) string {
	const name = "config.json"
	switch {
	case v.Is("false"):
		return ""
	case v.Is("true"):
		own, err := expandHome(cmp.Or(os.Getenv("DOCKER_CONFIG"), "~/.docker"))
		if err == nil {
			own, err = filepath.Abs(own)
		}
		if err != nil {
			v.Refuse("Docker's config.json cannot be found: "+err.Error(), "give its path in place of true")
		}
		return filepath.Join(own, name)
	}
	path := dir.path(v)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, name)
	}
	return path
}
