package copier

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/idle"
)

const (
	// silence is how long an agent may send nothing of a file.
	silence       = 30 * time.Second
	maxIndexBytes = 256 << 20
)

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// atomicTime is safe for concurrent use.
type atomicTime struct{ at atomic.Int64 }

func (a *atomicTime) set()                 { a.at.Store(time.Now().UnixNano()) }
func (a *atomicTime) since() time.Duration { return time.Since(time.Unix(0, a.at.Load())) }

// locate remembers the sandbox's place for a while, since asking takes a turn of the scheduler's.
func (t *task) locate() (sandbox msg.Sandbox, err error) {
	t.located.Lock()
	defer t.located.Unlock()
	if time.Since(t.located.at) > maxPause {
		if t.located.sandbox, err = t.config.Sandbox(t.attempt.ID); err == nil {
			t.located.at = time.Now()
		}
	}
	return t.located.sandbox, err
}

func (t *task) list(ctx context.Context, dir string) ([]transfer.Entry, error) {
	sandbox, err := t.locate()
	if err != nil {
		return nil, err
	}
	return t.config.Cluster.Files(sandbox).List(ctx, dir)
}

// fetch writes at most so many bytes of a file in the sandbox, and returns how many.
func (t *task) fetch(ctx context.Context, name string, to io.Writer, most int64) (int64, error) {
	sandbox, err := t.locate()
	if err != nil {
		return 0, err
	}
	select {
	case t.requests <- struct{}{}:
		defer func() { <-t.requests }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	ctx, watched, stop := idle.Watch(ctx, silence)
	defer stop()
	body, err := t.config.Cluster.Download(ctx, sandbox, name)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	buffer := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{to}, io.LimitReader(watched(body), most), buffer[:]) // a file would bring its own buffer
}

func (t *task) readMessage(ctx context.Context, name string, message proto.Message) error {
	var data bytes.Buffer
	if _, err := t.fetch(ctx, name, &data, maxIndexBytes); err != nil {
		return err
	}
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(data.Bytes(), message); err != nil {
		return fmt.Errorf("%s: %w", name, fs.ErrInvalid)
	}
	return nil
}

func (t *task) readIndex(ctx context.Context, dir string) (*pb.Index, error) {
	index := &pb.Index{}
	return index, t.readMessage(ctx, path.Join(dir, pb.IndexFile), index)
}

// download brings the files that have changed into the task's own folder, and goes on where an earlier call has failed.
// A file that the agent cannot give is no error, and goes into unread.
func (p *pass) download(parent context.Context) error {
	p.unread = map[int]error{}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(parent)
	group.SetLimit(requestsOfTask)
	for _, c := range p.changes {
		if c.downloaded || c.Mode.IsDir() || ctx.Err() != nil {
			continue
		}
		group.Go(func() error {
			err := p.downloadOne(ctx, c)
			if c.downloaded = err == nil; !errors.As(err, new(*fs.PathError)) && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid)) {
				mu.Lock()
				defer mu.Unlock()
				p.unread[c.position], err = fmt.Errorf("%q: %w", c.path, err), nil
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), parent.Err())
}

func (p *pass) downloadOne(ctx context.Context, c *change) error {
	to := p.incoming(c.position)
	_ = os.Remove(to) // an earlier try may have left it
	if c.Mode&fs.ModeSymlink != 0 {
		if os.Symlink(c.Target, to) != nil {
			return fmt.Errorf("%w: no link can have its target", fs.ErrInvalid)
		}
		return nil
	}
	file, err := os.OpenFile(to, os.O_RDWR|os.O_CREATE|os.O_EXCL, c.Mode|0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if c.Size > 0 {
		size, err := p.fetch(ctx, c.source, file, c.Size+1)
		if size > c.furthest {
			c.furthest = size
			p.progressAt.set()
		}
		if err != nil {
			return err
		} else if size != c.Size {
			return fmt.Errorf("%w: it has changed since it was listed", fs.ErrInvalid)
		}
	}
	if err := relocateCheckpoints(file, c); err != nil {
		return err
	}
	if err = os.Chtimes(to, time.Time{}, time.Unix(0, c.Modified)); err == nil && len(p.changes) <= fewFiles {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

// firstUnread says which files are missing.
func (p *pass) firstUnread() error {
	first := p.unread[slices.Min(slices.Collect(maps.Keys(p.unread)))]
	if len(p.unread) > 1 {
		return fmt.Errorf("%w, and %d more", first, len(p.unread)-1)
	}
	return first
}
