package upload

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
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
		kinds := map[string]byte{}
		err := s.each(id, func(h *tar.Header, _ io.Reader) error {
			kinds[strings.TrimPrefix(h.Name, Folder+"/")] = h.Typeflag
			return nil
		})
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

// SameFiles reports whether two stored archives differ in nothing but their files' times.
func (s *Store) SameFiles(id, other string) bool {
	if id == other || !validID.MatchString(id) || !validID.MatchString(other) {
		return id == other
	}
	a, errA := s.hashFiles(id)
	b, errB := s.hashFiles(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

func (s *Store) hashFiles(id string) ([]byte, error) {
	hash := sha256.New()
	err := s.each(id, func(h *tar.Header, contents io.Reader) error {
		fmt.Fprintf(hash, "%q %q %c %o %d ", h.Name, h.Linkname, h.Typeflag, h.Mode, h.Size)
		_, err := io.Copy(hash, contents)
		return err
	})
	return hash.Sum(nil), err
}

// Size returns the bytes of an archive, or 0 if it is not stored.
func (s *Store) Size(id string) int64 {
	if info, err := os.Stat(s.file(id)); err == nil && validID.MatchString(id) {
		return info.Size()
	}
	return 0
}

// each visits the entries of a stored archive.
func (s *Store) each(id string, visit func(*tar.Header, io.Reader) error) error {
	file, err := os.Open(s.file(id))
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	for archive := tar.NewReader(plain); err == nil; {
		var h *tar.Header
		if h, err = archive.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = visit(h, archive)
		}
	}
	return err
}
