package fetcher

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/moby/go-archive/compression"
	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

// archiveSuffix finds the suffixes that Mesos's fetcher unpacks.
var archiveSuffix = regexp.MustCompile(`\.(tar|tgz|tar\.gz|tbz2|tar\.bz2|txz|tar\.xz|zip|gz)$`)

// tarKinds are the members that are unpacked. Devices, pipes and labels are passed over.
var tarKinds = []byte{tar.TypeDir, tar.TypeReg, tar.TypeGNUSparse, tar.TypeSymlink, tar.TypeLink}

// extract writes only through root, which refuses names and symbolic links that lead out of the sandbox.
func extract(ctx context.Context, archive *os.File, name string, root *os.Root) (err error) {
	// Closing the archive is what interrupts a long extraction.
	defer context.AfterFunc(ctx, func() { archive.Close() })()
	switch archiveSuffix.FindString(name) {
	case ".zip":
		err = unzip(archive, root)
	case ".gz":
		var content io.Reader
		if content, err = gzip.NewReader(archive); err == nil {
			err = writeFile(root, strings.TrimSuffix(filepath.Base(name), ".gz"), content, 0o644)
		}
	default:
		err = untar(archive, root, strings.HasSuffix(name, "xz"))
	}
	if err != nil {
		return protocol.Errorf("Failed to extract archive '%s': %w", name, err)
	}
	return nil
}

// untar recognises the compression by content, as Mesos's libarchive does.
func untar(archive io.Reader, root *os.Root, xz bool) error {
	content, err := compression.DecompressStream(archive)
	if err != nil {
		return err
	}
	defer content.Close()
	for members := tar.NewReader(content); err == nil; {
		var h *tar.Header
		if h, err = members.Next(); err == nil && slices.Contains(tarKinds, h.Typeflag) {
			err = create(root, h.Name, h.FileInfo().Mode(), h.ModTime, h.Linkname, members)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if xz { // its checksum comes last
		_, err = io.Copy(io.Discard, content)
		return err
	}
	return nil
}

func unzip(archive *os.File, root *os.Root) error {
	info, err := archive.Stat()
	if err != nil {
		return err
	}
	members, err := zip.NewReader(archive, info.Size())
	if err != nil {
		return err
	}
	for _, member := range members.File {
		content, err := member.Open()
		if err != nil {
			return err
		}
		var target []byte
		if member.Mode()&fs.ModeSymlink != 0 {
			target, err = io.ReadAll(io.LimitReader(content, unix.PathMax))
		}
		if err == nil {
			err = create(root, member.Name, member.Mode(), member.Modified, string(target), content)
		}
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// create makes a folder, a link to target, or a file. The group may read each, since a container's user enters the sandbox through it.
func create(root *os.Root, name string, mode fs.FileMode, modified time.Time, target string, content io.Reader) error {
	switch name = filepath.Clean(name); {
	case name == "stdout" || name == "stderr":
		return fmt.Errorf("its %q would replace the task's log", name)
	case mode.IsDir() && name != ".":
		return makeFolder(root, name)
	case target != "":
		if err := makeRoom(root, name); err != nil {
			return err
		}
		if mode&fs.ModeSymlink != 0 {
			return root.Symlink(target, name)
		}
		return root.Link(target, name)
	case !mode.IsDir():
		if err := writeFile(root, name, content, mode.Perm()&^0o022|0o440|mode&0o100>>3); err != nil {
			return err
		}
		return root.Chtimes(name, modified, modified)
	}
	return nil
}
