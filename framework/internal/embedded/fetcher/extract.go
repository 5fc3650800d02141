package fetcher

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

// An extraction unpacks one archive. All writes go through root, which refuses
// names and symbolic links that lead out of the sandbox.
type extraction struct {
	archive *os.File
	name    string
	root    *os.Root
}

type extractor func(extraction, context.Context) error

// extractorFor goes by suffix, and returns nil for what is not an archive.
func extractorFor(name string) extractor {
	ends := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	switch {
	case ends(".tar"), ends(".tgz"), ends(".tar.gz"), ends(".tbz2"), ends(".tar.bz2"), ends(".txz"), ends(".tar.xz"):
		return extraction.tarball
	case ends(".zip"):
		return extraction.unzip
	case ends(".gz"):
		return extraction.gunzip
	}
	return nil
}

func extract(ctx context.Context, archive *os.File, name string, root *os.Root) error {
	// Closing the archive is what interrupts a long extraction.
	defer context.AfterFunc(ctx, func() { archive.Close() })()
	if err := extractorFor(name)(extraction{archive, name, root}, ctx); err != nil {
		return protocol.Errorf("Failed to extract archive '%s': %w", name, err)
	}
	return nil
}

func (x extraction) gunzip(context.Context) error {
	content, err := gzip.NewReader(x.archive)
	if err != nil {
		return err
	}
	return writeFile(x.root, strings.TrimSuffix(filepath.Base(x.name), ".gz"), content, 0o644)
}

// tarball recognises the compression by content, as Mesos's libarchive does.
func (x extraction) tarball(ctx context.Context) error {
	var buffer [6]byte
	n, _ := x.archive.ReadAt(buffer[:], 0) // a short file fails below
	switch magic := string(buffer[:n]); {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		content, err := gzip.NewReader(x.archive)
		if err != nil {
			return err
		}
		return x.untar(content)
	case strings.HasPrefix(magic, "BZh"):
		return x.untar(bzip2.NewReader(x.archive))
	case magic == "\xfd7zXZ\x00":
		return x.untarXZ(ctx)
	default:
		return x.untar(x.archive)
	}
}

// untarXZ runs xz, since the standard library has no such decoder.
func (x extraction) untarXZ(ctx context.Context) error {
	var complaint bytes.Buffer
	xz := exec.CommandContext(ctx, "xz", "--decompress", "--stdout")
	xz.Stdin, xz.Stderr = x.archive, &complaint
	xz.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	content, err := xz.StdoutPipe()
	if err != nil {
		return err
	}
	if err := xz.Start(); err != nil {
		return err
	}
	tarErr := x.untar(content)
	_, _ = io.Copy(io.Discard, content) // lets xz finish; Wait reports its failure
	if err := xz.Wait(); err != nil {
		return fmt.Errorf("xz: %w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	return tarErr
}

func (x extraction) untar(content io.Reader) error {
	members := tar.NewReader(content)
	for {
		h, err := members.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name := filepath.Clean(h.Name)
		switch h.Typeflag {
		case tar.TypeDir:
			// The umask is a user's own here, and would keep an image's user out.
			if err = x.root.MkdirAll(name, 0o755); err == nil && name != "." {
				err = x.root.Chmod(name, 0o755)
			}
		case tar.TypeReg, tar.TypeGNUSparse:
			err = writeFile(x.root, name, members, h.FileInfo().Mode().Perm())
		case tar.TypeSymlink:
			err = x.link(x.root.Symlink, h.Linkname, name)
		case tar.TypeLink:
			err = x.link(x.root.Link, h.Linkname, name)
		}
		if err != nil {
			return err
		}
	}
}

func (x extraction) link(create func(target, name string) error, target, name string) error {
	if err := makeRoom(x.root, name); err != nil {
		return err
	}
	return create(target, name)
}

func (x extraction) unzip(context.Context) error {
	info, err := x.archive.Stat()
	if err != nil {
		return err
	}
	members, err := zip.NewReader(x.archive, info.Size())
	if err != nil {
		return err
	}
	for _, member := range members.File {
		if err := x.unzipMember(member); err != nil {
			return err
		}
	}
	return nil
}

func (x extraction) unzipMember(member *zip.File) error {
	name := filepath.Clean(member.Name)
	if member.Mode().IsDir() {
		return x.root.MkdirAll(name, 0o755)
	}
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if member.Mode()&fs.ModeSymlink == 0 {
		return writeFile(x.root, name, content, member.Mode().Perm()&^0o022)
	}
	target, err := io.ReadAll(io.LimitReader(content, unix.PathMax))
	if err != nil {
		return err
	}
	return x.link(x.root.Symlink, string(target), name)
}
