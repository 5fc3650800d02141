package fetcher

import (
	"context"
	"debug/elf"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"golang.org/x/sync/semaphore"

	"github.com/tfmesos/tfmesos/framework/internal/disk"
)

// maxCacheBytes is the default of Mesos's --fetcher_cache_size.
const maxCacheBytes = 2 << 30

type cacheKey struct{ user, uri string }

// A cacheEntry is downloaded once and never revalidated.
type cacheEntry struct {
	path   string
	busy   *semaphore.Weighted // guards the file and stored
	stored fs.FileInfo         // the file as downloaded; nil if it is not to be reused

	// The fetcher's lock guards these.
	users    int
	size     int64
	lastUsed int
}

// intact reports whether the file is still as it was downloaded. A task can
// change it through a hard link.
func (e *cacheEntry) intact() bool {
	now, err := os.Stat(e.path)
	return err == nil && e.stored != nil &&
		now.Size() == e.stored.Size() && now.Mode() == e.stored.Mode() && now.ModTime().Equal(e.stored.ModTime())
}

// entry returns the URI's entry, which stays until it is released.
func (f *Fetcher) entry(key cacheKey) *cacheEntry {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.uses++
	if f.cache[key] == nil {
		f.cache[key] = &cacheEntry{path: filepath.Join(f.cacheDir, strconv.Itoa(f.uses)), busy: semaphore.NewWeighted(1)}
	}
	e := f.cache[key]
	e.users, e.lastUsed = e.users+1, f.uses
	return e
}

// release evicts what has gone unused the longest, until the cache is within its limit and a quarter of the room that it could have.
func (f *Fetcher) release(key cacheKey, e *cacheEntry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if e.users--; e.users > 0 {
		return
	}
	if e.stored == nil {
		f.evict(key)
		return
	}
	e.size = e.stored.Size()
	var size int64
	for _, other := range f.cache {
		size += other.size
	}
	limit := f.cacheBytes
	if space, err := disk.Measure(f.cacheDir); err == nil {
		limit = min(limit, (size+space.Free)/4)
	}
	if size <= limit {
		return
	}
	for _, key := range slices.SortedFunc(maps.Keys(f.cache), func(a, b cacheKey) int { return f.cache[a].lastUsed - f.cache[b].lastUsed }) {
		if old := f.cache[key]; old.users == 0 && size > limit {
			size -= old.size
			f.evict(key)
		}
	}
}

func (f *Fetcher) evict(key cacheKey) {
	_ = os.Remove(f.cache[key].path) // its download may have failed
	delete(f.cache, key)
}

func (f *Fetcher) fetchCached(ctx context.Context, uri *mesos.CommandInfo_URI, root *os.Root, name, user string) error {
	key := cacheKey{user, uri.Value}
	e := f.entry(key)
	defer f.release(key, e)
	if err := e.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.busy.Release(1)
	if !e.intact() {
		if err := f.download(ctx, uri.Value, root, e); err != nil {
			return err
		}
	}

	cached, err := os.Open(e.path)
	if err != nil {
		return err
	}
	defer cached.Close()
	// As in Mesos, the address decides and not the output file, and the archive itself stays in the cache.
	if archive := path.Base(uri.Value); wantsExtraction(uri, archive) {
		return extract(ctx, cached, archive, root)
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

func (f *Fetcher) download(ctx context.Context, uri string, sandbox *os.Root, e *cacheEntry) error {
	e.stored = nil
	source, sized, err := f.open(ctx, uri, sandbox)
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
