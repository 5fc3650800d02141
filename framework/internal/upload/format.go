// Package upload packs a folder of the user's code, and checks, keeps and
// serves such archives. An archive is a gzipped tar of one folder, Folder.
package upload

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

const (
	// Folder is the archive's one folder, and so the command's in the sandbox.
	Folder = tfmesospb.UploadFolder

	// MaxBytes limits the total size of the files.
	MaxBytes = 100 << 20
	// MaxEntries limits the number of files, folders and links.
	MaxEntries = 20_000
	// maxArchiveBytes, compressed or not, leaves room for each entry's headers and padding.
	maxArchiveBytes = MaxBytes + MaxEntries*(3<<10)
)

// Why an archive is refused.
var (
	ErrInvalid  = errors.New("the upload is not a safe gzipped tar of one folder named " + Folder)
	ErrTooLarge = fmt.Errorf("an upload may hold at most %d MiB in %d files and folders", MaxBytes>>20, MaxEntries)
)

// check reads an archive to its end, and refuses one that is too large or
// that might touch anything outside Folder, whichever program unpacks it.
func check(archive io.Reader) error {
	plain, err := gzip.NewReader(archive)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	limited := &io.LimitedReader{R: plain, N: maxArchiveBytes}
	if err = checkEntries(tar.NewReader(limited)); err == nil {
		_, err = io.Copy(io.Discard, limited) // gzip's checksum comes last
	}
	switch {
	case limited.N == 0 || errors.Is(err, ErrTooLarge):
		return ErrTooLarge
	case err != nil:
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return nil
}

func checkEntries(entries *tar.Reader) error {
	isFolder := map[string]bool{}
	for size := int64(0); ; {
		h, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF) && len(isFolder) == 0:
			return errors.New("it is empty")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case h.Size > MaxBytes-size || len(isFolder) > MaxEntries:
			return ErrTooLarge
		}
		size += h.Size

		name, folder := strings.TrimSuffix(h.Name, "/"), h.Typeflag == tar.TypeDir
		_, repeated := isFolder[name]
		switch {
		case repeated:
			return fmt.Errorf("%q comes twice", name)
		case !folder && h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeSymlink:
			return fmt.Errorf("%q is not a file, a folder or a symbolic link", name)
		case h.Typeflag != tar.TypeReg && h.Size != 0: // programs disagree on where the next entry starts
			return fmt.Errorf("%q has contents, but is not a file", name)
		case !folder && h.FileInfo().Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0:
			return fmt.Errorf("%q is setuid or setgid", name)
		case name == Folder && folder:
		case name != path.Clean(name) || !isFolder[path.Dir(name)]: // so nothing is written through a link
			return fmt.Errorf("%q is not in a folder that comes before it", name)
		case h.Typeflag == tar.TypeSymlink && !staysInside(strings.TrimPrefix(name, Folder+"/"), h.Linkname):
			return fmt.Errorf("the link %q leads out of the folder", name)
		}
		isFolder[name] = folder
	}
}

// staysInside reports whether a link stays in the folder, given that all others do.
// It allows ".." only at the start, since after another link it could lead anywhere.
func staysInside(link, target string) bool {
	if target == "" || path.IsAbs(target) {
		return false
	}
	depth, descended := strings.Count(link, "/"), false
	for part := range strings.SplitSeq(target, "/") {
		switch part {
		case "", ".":
		case "..":
			if depth--; descended || depth < 0 {
				return false
			}
		default:
			descended = true
		}
	}
	return true
}
