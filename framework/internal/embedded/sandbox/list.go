package sandbox

import (
	"io/fs"
	"slices"
	"strings"
)

// List describes what is in a folder, by name, given a path as for Read. Like Mesos, it describes a link's
// target, and lists nothing for a file. A link that it may not follow stays a link.
func (s Store) List(path string) ([]fs.FileInfo, error) {
	dir, err := s.open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	infos, _ := dir.Readdir(-1)
	for i, info := range infos {
		if info.Mode()&fs.ModeSymlink == 0 {
			continue
		}
		if target, err := s.stat(path + "/" + info.Name()); err == nil {
			infos[i] = named{target, info.Name()}
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, nil
}

func (s Store) stat(path string) (fs.FileInfo, error) {
	file, err := s.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}

type named struct {
	fs.FileInfo
	name string
}

func (n named) Name() string { return n.name }
