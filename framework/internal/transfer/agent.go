package transfer

import (
	"context"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	headSize = 1 << 20
	// mostSkipped bounds the time for which a client hears nothing.
	mostSkipped = 1 << 30
	// sameSecond is the age below which a file may change again and keep its time, since Mesos gives whole seconds.
	sameSecond = 2 * time.Second
)

// Downloader is a Sandbox that can also send a whole file, far faster than Read does.
type Downloader interface {
	Download(ctx context.Context, name string) (io.ReadCloser, error)
}

// onAgent is the source for a Sandbox.
type onAgent struct{ sandbox Sandbox }

func (a onAgent) List(ctx context.Context, dir string) ([]Entry, error) {
	entries, err := a.sandbox.List(ctx, dir)
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	for i, entry := range entries {
		if time.Since(entry.Modified).Abs() < sameSecond {
			entries[i].changed = time.Now().UnixNano() // so it never counts as unchanged
		}
	}
	return entries, err
}

func (a onAgent) resolve(ctx context.Context, name string) (string, Entry, error) {
	siblings, err := a.List(ctx, path.Dir(name))
	if err != nil || name == "." {
		return name, Entry{Mode: fs.ModeDir | 0o755, Modified: time.Now()}, err
	}
	i := slices.IndexFunc(siblings, func(e Entry) bool { return e.Name == path.Base(name) })
	if i < 0 {
		return name, Entry{}, fs.ErrNotExist
	}
	return name, siblings[i], nil
}

func (a onAgent) open(ctx context.Context, name string, listed Entry) (_ contents, _ Entry, err error) {
	file := &agentFile{ctx: ctx, agent: a, name: name, entry: listed}
	file.head, file.entry.Size, err = a.sandbox.Read(ctx, name, 0, headSize)
	return file, file.entry, err
}

type agentFile struct {
	ctx   context.Context //nolint:containedctx // for ReadAt
	agent onAgent
	name  string
	entry Entry
	// head is the start of the file, until that is read.
	head []byte
	// download, if it is open, goes on at the offset next.
	download io.ReadCloser
	next     int64
}

func (f *agentFile) ReadAt(p []byte, offset int64) (n int, err error) {
	if end := offset + int64(len(p)); end <= int64(len(f.head)) {
		return copy(p, f.head[offset:end]), nil
	}
	f.head = nil
	if f.download == nil || offset != f.next {
		if err := f.downloadFrom(offset); err != nil {
			return 0, err
		}
	}
	if f.download != nil {
		n, err = io.ReadFull(f.download, p)
		f.next += int64(n)
		return n, err
	}
	data, _, err := f.agent.sandbox.Read(f.ctx, f.name, offset, int64(len(p)))
	if n = copy(p, data); n < len(p) && err == nil {
		err = io.EOF
	}
	return n, err
}

// downloadFrom opens none if more would have to be skipped than is left, since an agent takes no range.
func (f *agentFile) downloadFrom(offset int64) (err error) {
	downloader, can := f.agent.sandbox.(Downloader)
	if err := f.Close(); err != nil || !can || offset > min(f.entry.Size/2, mostSkipped) {
		return err
	}
	if f.download, err = downloader.Download(f.ctx, f.name); err == nil {
		f.next, err = io.CopyN(io.Discard, f.download, offset)
	}
	return err
}

// touched does not look again at a file that came in one read, which would take a listing of its folder.
func (f *agentFile) touched() (bool, error) {
	if int64(len(f.head)) >= f.entry.Size {
		return false, nil
	}
	_, now, err := f.agent.resolve(f.ctx, f.name)
	return now.Size != f.entry.Size || !now.Modified.Equal(f.entry.Modified) || f.entry.changed != 0, err
}

func (f *agentFile) Close() (err error) {
	if f.download != nil {
		err, f.download = f.download.Close(), nil
	}
	return err
}
