package upload

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// modified is the time of every entry. Python cannot put a file from before 1980 in a wheel.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// An Archive is a packed folder.
type Archive struct {
	Data []byte
	// Files counts the files and links, and Size is their total before compression.
	Files int
	Size  int64
	// IgnoreFiles names the kinds of ignore file that applied.
	IgnoreFiles []string
	Warnings    []string
}

// Pack packs a folder, without what its ignore files name or the paths in leaveOut.
// The same contents give the same bytes, whoever owns them and whenever they were written.
func Pack(dir string, leaveOut ...string) (*Archive, error) {
	if info, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("%w; name the folder that holds the job's code", errors.Unwrap(err))
	} else if !info.IsDir() {
		return nil, errors.New("it is not a folder; name the folder that holds it")
	}
	// The second pass resolves a link in the working folder's own path.
	root, err := filepath.EvalSymlinks(dir)
	if err == nil && !filepath.IsAbs(root) {
		var here string
		if here, err = os.Getwd(); err == nil {
			root, err = filepath.EvalSymlinks(here + "/" + root)
		}
	}
	if err != nil {
		return nil, err
	}
	l, err := list(root, leaveOut)
	if err != nil {
		return nil, err
	}

	archive := &Archive{Size: l.size, IgnoreFiles: l.rules.used, Warnings: l.warnings}
	for _, e := range l.entries {
		if !e.mode.IsDir() {
			archive.Files++
		}
	}
	switch {
	case archive.Files == 0 && len(archive.IgnoreFiles) > 0:
		return nil, fmt.Errorf("no file is left after %s; bring the job's files back with lines such as !*.py in %s",
			strings.Join(archive.IgnoreFiles, " and "), ownIgnore)
	case archive.Files == 0:
		return nil, errors.New("it holds no file; name the folder that holds the job's code")
	}
	archive.Data, err = write(root, l.entries)
	return archive, err
}

func write(root string, entries []entry) ([]byte, error) {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	w := tar.NewWriter(compressor)
	for _, e := range append([]entry{{name: ".", mode: fs.ModeDir}}, entries...) {
		err := w.WriteHeader(header(e))
		if err == nil && e.mode.IsRegular() {
			err = copyFile(w, filepath.Join(root, e.name), e.size)
		}
		if err != nil {
			return nil, err
		}
	}
	if names := trueNames(entries); names != nil {
		if err := w.WriteHeader(header(entry{name: tfmesospb.NamesFile, size: int64(len(names))})); err != nil {
			return nil, err
		}
		if _, err := w.Write(names); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressor.Close())
	return data.Bytes(), err
}

// header gives everyone the owner's right to read and to run, since the image's user is not known.
func header(e entry) *tar.Header {
	// GNU's format keeps a link's target as bytes. In PAX, one that is not ASCII depends on the agent's locale.
	h := &tar.Header{Format: tar.FormatGNU, Name: path.Join(Folder, standIn(e.name)), ModTime: modified, Mode: 0o755}
	switch {
	case e.mode.IsDir():
		h.Typeflag, h.Name = tar.TypeDir, h.Name+"/"
	case e.mode.IsRegular():
		h.Typeflag, h.Size, h.Mode = tar.TypeReg, e.size, int64(0o444|e.mode&0o200)
		if e.mode&0o111 != 0 {
			h.Mode |= 0o111
		}
	default:
		h.Typeflag, h.Linkname = tar.TypeSymlink, e.target
	}
	return h
}

// copyFile copies what a file contained when it was listed, so a log that grows meanwhile does no harm.
func copyFile(w io.Writer, name string, size int64) error {
	file, err := os.Open(name)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	if _, err = io.CopyN(w, file, size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s changed while it was read; try again, or list it in %s", name, ownIgnore)
	}
	return err
}
