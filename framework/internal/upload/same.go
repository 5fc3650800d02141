package upload

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
)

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
	file, err := os.Open(s.file(id))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	hash := sha256.New()
	for archive := tar.NewReader(plain); err == nil; {
		var h *tar.Header
		if h, err = archive.Next(); errors.Is(err, io.EOF) {
			return hash.Sum(nil), nil
		} else if err == nil {
			fmt.Fprintf(hash, "%q %q %c %o %d ", h.Name, h.Linkname, h.Typeflag, h.Mode, h.Size)
			_, err = io.Copy(hash, archive)
		}
	}
	return nil, err
}
