package fetcher

import (
	"context"
	"debug/elf"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"golang.org/x/sync/semaphore"
)

type cacheKey struct{ user, uri string }

// A cacheEntry is downloaded once and never revalidated.
type cacheEntry struct {
	path   string
	busy   *semaphore.Weighted // guards the file and stored
	stored fs.FileInfo         // the file as downloaded; nil if it is not to be reused
}

// intact reports whether the file is still as it was downloaded. A task can
// change it through a hard link.
func (e *cacheEntry) intact() bool {
	now, err := os.Stat(e.path)
	return err == nil && e.stored != nil &&
		now.Size() == e.stored.Size() && now.Mode() == e.stored.Mode() && now.ModTime().Equal(e.stored.ModTime())
}

func (f *Fetcher) entry(key cacheKey) *cacheEntry {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cache[key] == nil {
		f.cache[key] = &cacheEntry{path: filepath.Join(f.cacheDir, strconv.Itoa(len(f.cache))), busy: semaphore.NewWeighted(1)}
	}
	return f.cache[key]
}

func (f *Fetcher) fetchCached(ctx context.Context, uri *mesos.CommandInfo_URI, root *os.Root, name, user string) error {
	e := f.entry(cacheKey{user, uri.Value})
	if err := e.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.busy.Release(1)
	if !e.intact() {
		if err := f.download(ctx, uri.Value, e); err != nil {
			return err
		}
	}

	cached, err := os.Open(e.path)
	if err != nil {
		return err
	}
	defer cached.Close()
	if wantsExtraction(uri, name) {
		return extract(ctx, cached, name, root) // as in Mesos, the archive itself stays in the cache
	}
	// A binary is large, and the kernel lets nobody write to one that is running,
	// so sandboxes share it. Anything else is copied.
	if uri.GetExecutable() && isELF(cached) {
		if err := makeRoom(root, name); err != nil {
			return err
		}
		if os.Link(e.path, filepath.Join(root.Name(), name)) == nil {
			return nil
		}
	}
	return writeFile(root, name, cached, fileMode(uri))
}

func (f *Fetcher) download(ctx context.Context, uri string, e *cacheEntry) error {
	e.stored = nil
	source, sized, err := f.open(ctx, uri)
	if err != nil {
		return err
	}
	defer source.Close()
	root, err := os.OpenRoot(f.cacheDir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := writeFile(root, filepath.Base(e.path), source, 0o755); err != nil {
		return err
	}
	if sized { // Mesos caches only what it can reserve room for
		e.stored, err = os.Stat(e.path)
	}
	return err
}

func isELF(file io.ReaderAt) bool {
	magic := make([]byte, len(elf.ELFMAG))
	_, err := file.ReadAt(magic, 0)
	return err == nil && string(magic) == elf.ELFMAG
}
