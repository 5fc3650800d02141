package upload

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	pb "github.com/tfmesos/tfmesos/proto"
)

// extract unpacks an archive that the server has checked, in which each folder comes before its contents.
// A volume hides what the archive has in its place, and is never written to.
func extract(archive io.Reader, sandbox string, volumes map[string]bool) error {
	root, err := os.OpenRoot(sandbox)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	plain, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	owner, folderTimes := info.Sys().(*syscall.Stat_t), map[string]time.Time{}
	for entries := tar.NewReader(plain); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		name := path.Clean(h.Name)
		if volumes[name] || volumes[path.Dir(name)] {
			volumes[name] = true
			continue
		}
		if err := create(root, name, h, entries); err != nil {
			return err
		}
		if h.Typeflag == tar.TypeDir {
			folderTimes[name] = h.ModTime
		}
		// An agent that is not root must still read and remove what a container's root has unpacked.
		if os.Geteuid() == 0 && owner.Uid != 0 {
			_ = root.Lchown(name, int(owner.Uid), int(owner.Gid)) // a container may lack the capability
		}
	}
	for name, modified := range folderTimes {
		if err := root.Chtimes(name, modified, modified); err != nil {
			return err
		}
	}
	return restoreNames(root)
}

// create replaces nothing. A folder may be there already, for a fetch or a volume.
func create(root *os.Root, name string, h *tar.Header, contents io.Reader) error {
	switch h.Typeflag {
	case tar.TypeDir:
		err := root.Mkdir(name, 0o700)
		if info, _ := root.Lstat(name); err != nil && info != nil && info.IsDir() {
			return root.Chmod(name, 0o700)
		}
		return err
	case tar.TypeSymlink:
		return root.Symlink(h.Linkname, name)
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(h.Mode)&0o700|0o400)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return root.Chtimes(name, h.ModTime, h.ModTime)
}

// restoreNames gives files their true names, if the archive has a pb.NamesFile.
func restoreNames(sandbox *os.Root) error {
	root, err := sandbox.OpenRoot(pb.UploadFolder)
	if err != nil {
		return err
	}
	defer root.Close()
	list, err := root.ReadFile(pb.NamesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for fields := strings.Split(string(list), "\x00"); len(fields) > 2; fields = fields[2:] {
		name := path.Join(path.Dir(fields[0]), fields[1])
		if err := root.Rename(fields[0], name); err != nil {
			return fmt.Errorf("%q: %w", name, errors.Unwrap(err))
		}
	}
	return root.Remove(pb.NamesFile)
}
