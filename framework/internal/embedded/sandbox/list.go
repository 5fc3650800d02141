package sandbox

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// List describes what is in a folder, by name, given a path as for Read. Like Mesos, it describes a link's
// target, and lists nothing for a file. A link that it may not follow stays a link.
func (s Store) List(folder string) ([]mesos.FileInfo, error) {
	dir, err := s.open(folder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var listing []mesos.FileInfo
	infos, _ := dir.Readdir(-1)
	for _, info := range infos {
		name := info.Name()
		if info.Mode()&fs.ModeSymlink != 0 {
			if target, err := s.stat(folder + "/" + name); err == nil {
				info = target
			}
		}
		listing = append(listing, mesos.FileInfo{
			Path: path.Join(folder, name), Size_: new(uint64(info.Size())),
			Mtime: &mesos.TimeInfo{Nanoseconds: info.ModTime().Unix() * 1e9},
			Mode:  new(uint32(info.Sys().(*syscall.Stat_t).Mode)), //nolint:unconvert // it has 16 bits on macOS
		})
	}
	slices.SortFunc(listing, func(a, b mesos.FileInfo) int { return strings.Compare(a.Path, b.Path) })
	return listing, nil
}

func (s Store) stat(path string) (fs.FileInfo, error) {
	file, err := s.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}
