package transfer

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// ErrBroken marks an archive that was cut short, or is not as Pack writes one.
var ErrBroken = errors.New("the copy did not arrive whole")

// Result says what was copied.
type Result struct {
	// Path is where the file or folder now is.
	Path  string `json:"path"`
	Files int    `json:"files"`
	Bytes int64  `json:"bytes"`
	// LeftOut names each thing that could not be copied, and says why.
	LeftOut []string `json:"leftOut"`
}

// Unpack copies as cp -r does: into dest under the given name if dest is a folder, and otherwise to dest itself.
// It makes nothing but files and folders, all of them there. A file is replaced only by a whole one.
func Unpack(r io.Reader, dest, name string) (Result, error) {
	archive, result := tar.NewReader(marked{r}), Result{LeftOut: []string{}}
	header, err := archive.Next()
	if err != nil {
		return result, broken(err)
	}
	top, isFolder := strings.TrimSuffix(header.Name, "/"), header.Typeflag == tar.TypeDir
	if result.Path, err = target(dest, name, isFolder); err != nil {
		return result, err
	}
	dir, as := filepath.Dir(result.Path), filepath.Base(result.Path)
	if isFolder {
		if err := os.Mkdir(result.Path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return result, err
		}
		dir, as = result.Path, "."
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return result, err
	}
	defer root.Close()

	for {
		if err := result.take(root, as, header, archive); err != nil {
			return result, err
		}
		if header, err = archive.Next(); err == io.EOF { //nolint:errorlint // any other is a failure
			return result, nil
		} else if err != nil {
			return result, broken(err)
		}
		var inside bool
		as, inside = strings.CutPrefix(strings.TrimSuffix(header.Name, "/"), top+"/")
		if header.Typeflag != tar.TypeXGlobalHeader && (!isFolder || !inside || !filepath.IsLocal(as)) {
			return result, broken(fmt.Errorf("%q is not inside %q", header.Name, top))
		}
	}
}

func target(dest, name string, isFolder bool) (string, error) {
	switch info, err := os.Stat(dest); {
	case err == nil && info.IsDir():
		return filepath.Join(dest, name), nil
	case err == nil && isFolder:
		return "", fmt.Errorf("%s is a file, and a folder cannot replace it; name a folder", dest)
	case err == nil && !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a plain file; name one, or - for standard output", dest)
	case strings.HasSuffix(dest, "/") && !isFolder:
		return filepath.Join(dest, name), os.MkdirAll(dest, 0o777)
	}
	return filepath.Clean(dest), nil
}

func (r *Result) take(root *os.Root, name string, header *tar.Header, contents io.Reader) error {
	switch header.Typeflag {
	case tar.TypeXGlobalHeader:
		r.LeftOut = append(r.LeftOut, header.PAXRecords[leftOutKey])
		return nil
	case tar.TypeDir:
		return root.MkdirAll(name, 0o777)
	case tar.TypeReg:
	default:
		return broken(fmt.Errorf("%q is neither a file nor a folder", header.Name))
	}

	partial := path.Join(path.Dir(name), ".tfmesos-"+rand.Text())
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm()|0o600)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, contents)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = broken(err)
	}
	if err = errors.Join(err, file.Close()); err == nil {
		_ = root.Chtimes(partial, header.ModTime, header.ModTime) // some file systems have no times to set
		err = root.Rename(partial, name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(partial))
	}
	r.Files, r.Bytes = r.Files+1, r.Bytes+size
	return nil
}

// Print writes the contents of an archive's one file.
func Print(r io.Reader, w io.Writer) error {
	archive := tar.NewReader(marked{r})
	switch header, err := archive.Next(); {
	case err != nil:
		return broken(err)
	case header.Typeflag != tar.TypeReg:
		return errors.New("only a file can go to standard output; name a folder to copy this one to")
	}
	_, err := io.Copy(w, archive)
	return err
}

func broken(err error) error {
	if errors.Is(err, ErrBroken) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrBroken, err)
}

// marked tells a failure to read the archive from one to write its files.
type marked struct{ io.Reader }

func (m marked) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // as io.Reader says
		err = broken(err)
	}
	return n, err
}
