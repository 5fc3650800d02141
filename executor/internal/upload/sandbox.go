package upload

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/mounts"
	pb "github.com/tfmesos/tfmesos/proto"
)

// volumesIn returns the mount points under the sandbox, relative to it.
func volumesIn(sandbox string) (map[string]bool, error) {
	sandbox, err := filepath.EvalSymlinks(sandbox)
	if err != nil {
		return nil, err
	}
	all, err := mounts.List()
	volumes := map[string]bool{}
	for _, m := range all {
		if name, under := strings.CutPrefix(m.MountPoint, sandbox+"/"); under {
			volumes[name] = true
		}
	}
	if volumes[pb.UploadFolder] {
		return nil, errors.New("a volume is mounted on its folder")
	}
	return volumes, err
}

// writable reports whether the upload's folder can be made in the sandbox, or filled if it is there.
func writable(sandbox string) bool {
	err := unix.Access(filepath.Join(sandbox, pb.UploadFolder), unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) {
		err = unix.Access(sandbox, unix.W_OK)
	}
	return err == nil
}

// tempSandbox makes a private folder in which programs can run. It prefers the disk, since a tmpfs counts as the task's memory.
func tempSandbox() (string, error) {
	parent := os.TempDir()
	var mount unix.Statfs_t
	if unix.Access(parent, unix.W_OK) != nil || unix.Statfs(parent, &mount) != nil || mount.Flags&unix.ST_NOEXEC != 0 {
		parent = pb.UploadTmpfs
	}
	return os.MkdirTemp(parent, "tfmesos-sandbox-")
}

// mirror gives a temporary sandbox a link to each entry of the real one's folder. Folders that the upload may add to are made anew.
func mirror(sandbox, temp, folder string, volumes map[string]bool) error {
	entries, err := os.ReadDir(filepath.Join(sandbox, folder))
	if err == nil && len(entries) == 0 { // Docker has made it, as the source of a mount
		return fmt.Errorf("a volume shows %s, where the task's user may not write", folder)
	}
	for _, entry := range entries {
		switch name := path.Join(folder, entry.Name()); {
		case err != nil:
			return err
		case name == pb.UploadFile:
		case entry.IsDir() && !volumes[name] && (folder != "." || name == pb.UploadFolder):
			if err = os.Mkdir(filepath.Join(temp, name), 0o700); err == nil {
				err = mirror(sandbox, temp, name, volumes)
			}
		default:
			err = os.Symlink(filepath.Join(sandbox, name), filepath.Join(temp, name))
		}
	}
	return err
}
