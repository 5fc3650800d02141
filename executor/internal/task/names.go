package task

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	pb "github.com/tfmesos/tfmesos/proto"
)

// restoreNames gives the files of an upload in the current folder their true names.
func restoreNames() error {
	list, err := os.ReadFile(pb.NamesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	root, err := os.OpenRoot(".")
	if err != nil {
		return err
	}
	defer root.Close()
	for fields := strings.Split(string(list), "\x00"); len(fields) > 2; fields = fields[2:] {
		name := path.Join(path.Dir(fields[0]), fields[1])
		if err := root.Rename(fields[0], name); err != nil {
			return fmt.Errorf("%q: %w", name, errors.Unwrap(err))
		}
	}
	return root.Remove(pb.NamesFile)
}
