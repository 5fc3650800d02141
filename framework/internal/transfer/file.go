package transfer

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// contents is an open file of a source.
type contents interface {
	io.ReaderAt
	io.Closer
	// touched reports whether it may have changed since it was opened.
	touched() (bool, error)
}

// File reads one version of a file. If that changes meanwhile, a read fails before the last byte is given.
// Of a file that only grows, a read from its start gives what was there when it was opened.
type File struct {
	Version string

	node     node
	contents contents
	// sum is that of the bytes from start to at.
	start, at int64
	sum       uint32
}

// Open returns ErrSpecial if the Tree is a folder.
func (t *Tree) Open(ctx context.Context) (*File, error) {
	if t.top.Mode.IsDir() {
		return nil, ErrSpecial
	}
	return t.open(ctx, t.top)
}

func (t *Tree) open(ctx context.Context, n node) (_ *File, err error) {
	f := &File{node: n}
	if f.contents, f.node.Entry, err = t.source.open(ctx, n.path, n.Entry); err != nil {
		return nil, err
	}
	f.Version = t.version(f.node)
	return f, nil
}

// Close implements io.Closer.
func (f *File) Close() error { return f.contents.Close() }

// Seek implements io.Seeker.
func (f *File) Seek(offset int64, whence int) (int64, error) {
	f.at = offset + [...]int64{io.SeekStart: 0, io.SeekCurrent: f.at, io.SeekEnd: f.node.Size}[whence]
	f.start, f.sum = f.at, 0
	return f.at, nil
}

func (f *File) Read(p []byte) (int, error) {
	if f.at >= f.node.Size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), f.node.Size-f.at)]
	if n, err := f.contents.ReadAt(p, f.at); n < len(p) && errors.Is(err, io.EOF) {
		return 0, fmt.Errorf("%q shrank while it was being copied", f.node.shown)
	} else if n < len(p) {
		return 0, err
	}
	f.sum = crc32.Update(f.sum, castagnoli, p)
	if f.at += int64(len(p)); f.at == f.node.Size {
		if err := f.checkUnchanged(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (f *File) checkUnchanged() error {
	touched, err := f.contents.touched()
	if err != nil || !touched {
		return err
	}
	if f.start == 0 { // or else the reader has bytes that cannot be compared
		again := crc32.New(castagnoli)
		if _, err := io.CopyBuffer(again, io.NewSectionReader(f.contents, 0, f.at), make([]byte, bufferSize)); err != nil || again.Sum32() == f.sum {
			return err
		}
	}
	return fmt.Errorf("%q changed while it was being copied", f.node.shown)
}
