package upload

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync/atomic"
)

// An index has the kind of each entry of an archive, by its path in Folder.
type index struct {
	id    string
	kinds map[string]byte
}

// lastIndex spares the many jobs of one file from each reading their archive. An id is a digest, so it is never stale.
var lastIndex atomic.Pointer[index]

// HasFile reports whether a clean path in an archive is a file, or passes a link and so may be one.
func (s *Store) HasFile(id, name string) (bool, error) {
	if !validID.MatchString(id) {
		return false, ErrUnknown
	}
	l := lastIndex.Load()
	if l == nil || l.id != id {
		kinds, err := listKinds(s.file(id))
		if errors.Is(err, fs.ErrNotExist) {
			return false, ErrUnknown
		} else if err != nil {
			return false, err
		}
		l = &index{id, kinds}
		lastIndex.Store(l)
	}
	for part := name; path.Dir(part) != part; part = path.Dir(part) {
		if l.kinds[part] == tar.TypeSymlink {
			return true, nil
		}
	}
	return l.kinds[name] == tar.TypeReg, nil
}

func listKinds(file string) (map[string]byte, error) {
	archive, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	plain, err := gzip.NewReader(archive)
	if err != nil {
		return nil, err
	}
	kinds := map[string]byte{}
	for entries := tar.NewReader(plain); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return kinds, nil
		} else if err != nil {
			return nil, err
		}
		kinds[strings.TrimPrefix(h.Name, Folder+"/")] = h.Typeflag
	}
}
