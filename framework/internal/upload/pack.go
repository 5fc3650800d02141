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
	"slices"
	"time"
)

// oldest is the time of an archive's oldest entry. Python cannot put a file from before 1980 in a wheel.
var oldest = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// tick separates two times in an archive, by as much as the coarsest file systems need.
const tick = 2 * time.Second

// An Archive is a packed folder.
type Archive struct {
	Data []byte
	// Files counts the files and links, and Size is their total before compression.
	Files    int
	Size     int64
	LeftOut  []Omission
	Warnings []string
	// Commit is Git's, if the folder is in a repository. Dirty says that the archive differs from it.
	Commit string
	Dirty  bool
}

// Options say what to leave out of a folder, beside what its ignore files name and the credentials that any folder may hold.
type Options struct {
	// Output is the folder of earlier runs' results.
	Output string
	// Secrets are the paths of files and folders that hold credentials, and SecretValues the contents of such files.
	Secrets, SecretValues []string
	// SecretsOf returns more such paths, if a file in the folder is a config file that names any.
	SecretsOf func(file string, data []byte) []string
}

// Pack packs a folder. The same contents, written in the same order, give the same bytes, whoever owns them and whenever that was.
func (o Options) Pack(dir string) (*Archive, error) {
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
	l, err := o.list(root)
	if err != nil {
		return nil, err
	}

	archive := &Archive{Size: l.size, LeftOut: l.leftOut, Warnings: l.warnings}
	for _, e := range l.entries {
		if !e.mode.IsDir() {
			archive.Files++
		}
	}
	switch {
	case archive.Files == 0 && len(l.leftOut) > 0:
		return nil, fmt.Errorf("every file is left out, such as %q (%s); bring the job's files back with lines such as !*.py in %s",
			l.leftOut[0].Name, l.leftOut[0].Reason, OwnIgnore)
	case archive.Files == 0:
		return nil, errors.New("it holds no file; name the folder that holds the job's code")
	}
	archive.Commit, archive.Dirty = commitOf(root, l.entries)
	archive.Data, err = write(root, ranked(append([]entry{{name: ".", mode: fs.ModeDir}}, l.entries...)))
	return archive, err
}

// ranked keeps only the order of the entries' times, which is all that make asks of them. True times
// would make another archive after each touch, and could lie in the future of an agent's clock.
func ranked(entries []entry) []entry {
	times := make([]time.Time, len(entries))
	for i, e := range entries {
		times[i] = e.modified
	}
	slices.SortFunc(times, time.Time.Compare)
	times = slices.CompactFunc(times, time.Time.Equal)
	for i, e := range entries {
		rank, _ := slices.BinarySearchFunc(times, e.modified, time.Time.Compare)
		entries[i].modified = oldest.Add(time.Duration(rank) * tick)
	}
	return entries
}

func write(root string, entries []entry) ([]byte, error) {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	w := tar.NewWriter(compressor)
	for _, e := range entries {
		err := w.WriteHeader(header(e))
		if err == nil && e.mode.IsRegular() {
			err = copyFile(w, filepath.Join(root, e.name), e.size)
		}
		if err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressor.Close())
	return data.Bytes(), err
}

// header gives rights to the owner alone, who will be the task's user.
func header(e entry) *tar.Header {
	// GNU's format keeps names as bytes, which need not be UTF-8.
	h := &tar.Header{Format: tar.FormatGNU, Name: path.Join(Folder, e.name), ModTime: e.modified, Mode: 0o700}
	switch {
	case e.mode.IsDir():
		h.Typeflag, h.Name = tar.TypeDir, h.Name+"/"
	case e.mode.IsRegular():
		h.Typeflag, h.Size, h.Mode = tar.TypeReg, e.size, int64(0o400|e.mode&0o200)
		if e.mode&0o111 != 0 {
			h.Mode |= 0o100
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
		return fmt.Errorf("%s changed while it was read; try again, or list it in %s", name, OwnIgnore)
	}
	return err
}
