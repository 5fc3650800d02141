package transfer

import (
	"archive/tar"
	"bufio"
	"context"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
)

const (
	bufferSize = 256 << 10
	// commentKey is the pax record that other programs ignore without a word. A global header has it to name something
	// left out. A file or a link has its version there, and after that any offset at which its contents start.
	commentKey = "comment"
)

// Name returns that of the Tree in an archive.
func (t *Tree) Name() string {
	if t.top.shown == "." {
		return t.whole
	}
	return path.Base(t.top.shown)
}

// Pack writes an archive, whose entries start with the Tree's Name. Of the span it takes all but the Path.
func (t *Tree) Pack(ctx context.Context, w io.Writer, span client.Span) error {
	buffered := bufio.NewWriterSize(w, bufferSize)
	p := packer{Tree: t, archive: tar.NewWriter(buffered), span: span, buffer: make([]byte, bufferSize)}
	if t.top.Mode.IsDir() {
		if err := p.add(ctx, t.top); err != nil {
			return err
		}
	}
	err := t.walk(ctx, span, func(n node) error { return p.add(ctx, n) })
	if err == nil {
		err = p.archive.Close()
	}
	if err != nil && !p.hasFile {
		return err // so that, as a rule, nothing has been written
	} else if flushErr := buffered.Flush(); err == nil {
		return flushErr
	}
	return err
}

type packer struct {
	*Tree
	archive *tar.Writer
	span    client.Span
	buffer  []byte
	hasFile bool
}

func (p *packer) header(n node, kind byte) *tar.Header {
	inside := n.shown
	if p.top.shown != "." {
		inside = strings.TrimPrefix(n.shown, p.top.shown)
	}
	return &tar.Header{Typeflag: kind, Name: path.Join(p.Name(), inside), Mode: int64(n.Mode.Perm()), ModTime: n.Modified, Format: tar.FormatPAX}
}

func (p *packer) add(ctx context.Context, n node) error {
	switch {
	case n.problem != nil:
		return p.archive.WriteHeader(&tar.Header{
			Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{commentKey: fmt.Sprintf("%q: %v", n.shown, n.problem)},
		})
	case n.target != "":
		header := p.header(n, tar.TypeSymlink)
		header.Linkname, header.PAXRecords = n.target, map[string]string{commentKey: p.version(n)}
		return p.archive.WriteHeader(header)
	case n.Mode.IsDir():
		header := p.header(n, tar.TypeDir)
		header.Name += "/"
		return p.archive.WriteHeader(header)
	}

	file, err := p.open(ctx, n)
	if n.problem = err; skippable(err) && p.top.Mode.IsDir() {
		return p.add(ctx, n)
	} else if err != nil {
		return err
	}
	defer file.Close()
	header := p.header(file.node, tar.TypeReg)
	header.Size, header.PAXRecords = file.node.Size, map[string]string{commentKey: file.Version}
	if offset := p.span.Offset; file.Version == p.span.Resume && offset <= header.Size {
		file.start, file.at, header.Size = offset, offset, header.Size-offset
		header.PAXRecords[commentKey] += " " + strconv.FormatInt(offset, 10)
	}
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	p.hasFile = true
	_, err = io.CopyBuffer(p.archive, file, p.buffer)
	return err
}
