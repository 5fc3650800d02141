package results

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/go-units"

	"github.com/tfmesos/tfmesos/framework/internal/kept"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

const (
	// recent is how long the size of a folder that is being written to counts as known.
	recent = 5 * time.Second
	// Of the others it is known until it would refuse somebody, who may have removed files by hand.
	recentToRefuse = time.Minute
	// lastWrites is how long after its run's end a folder may still gain its logs.
	lastWrites = time.Minute
)

// usage is what one owner keeps.
type usage struct {
	outdated atomic.Bool

	mu sync.Mutex
	// reserved bytes are on their way, and in no folder yet.
	bytes, reserved int64
	uploads         map[string]bool
	at              time.Time
}

// Admit counts so many more bytes as an owner's, and an upload unless it is "". It refuses what would pass the limit.
func (c *Catalog) Admit(owner string, bytes int64, upload string) error {
	done, err := c.reserve(owner, bytes, upload)
	if err == nil {
		done(true)
	}
	return err
}

// Reserve is Admit for bytes that may take long to arrive, or never do. They count until done is called.
func (c *Catalog) Reserve(owner string, bytes int64) (done func(stored bool), err error) {
	return c.reserve(owner, bytes, "")
}

func (c *Catalog) reserve(owner string, bytes int64, upload string) (done func(stored bool), err error) {
	limit := c.CurrentLimits().MaxBytesPerUser
	if limit == 0 {
		return func(bool) {}, nil
	}
	u := c.usageOf(owner)
	u.mu.Lock()
	defer u.mu.Unlock()
	more := func() int64 {
		if upload == "" || u.uploads[upload] {
			return bytes
		}
		return bytes + c.UploadSize(upload)
	}
	fits := func() bool { return u.bytes+u.reserved+more() <= limit }
	if u.outdated.Swap(false) || time.Since(u.at) > recent {
		if c.count(owner, u, time.Time{}); !fits() {
			c.count(owner, u, time.Now().Add(-recentToRefuse))
		}
	}
	if !fits() {
		adds := ""
		if more() > 0 {
			adds = ", this would add " + units.BytesSize(float64(more()))
		}
		return nil, refusal.Forbidden.Because("the outputs, logs and uploads of %s take %s%s, and artifacts.maxBytesPerUser allows %s; "+
			"see them with tfmesos outputs, and remove some with tfmesos outputs ID --run RUN --delete",
			cmp.Or(owner, "the operator"), units.BytesSize(float64(u.bytes+u.reserved)), adds, units.BytesSize(float64(limit)))
	}
	u.bytes += more() - bytes
	u.uploads[upload], u.reserved = true, u.reserved+max(bytes, 0)
	return func(stored bool) {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.reserved -= max(bytes, 0); stored {
			u.bytes += bytes
		}
	}, nil
}

func (c *Catalog) usageOf(owner string) *usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.usage[owner] == nil {
		c.usage[owner] = &usage{}
	}
	return c.usage[owner]
}

func (c *Catalog) count(owner string, u *usage, since time.Time) {
	u.bytes, u.uploads = 0, map[string]bool{"": true}
	for _, e := range c.Select(func(e *Entry) bool { return e.Owner == owner && !e.Removed() }) {
		if u.bytes += c.size(e.Dir, since); !u.uploads[e.Upload] {
			u.bytes, u.uploads[e.Upload] = u.bytes+c.UploadSize(e.Upload), true
		}
	}
	u.at = time.Now()
}

// Size returns the bytes of a folder with its logs.
func (c *Catalog) Size(dir string) int64 { return c.size(dir, time.Now().Add(-recentToRefuse)) }

// size measures the folder again if it may have grown, or was last measured before since.
func (c *Catalog) size(dir string, since time.Time) int64 {
	c.mu.Lock()
	e := c.entries[dir]
	bytes, at, final := e.bytes, e.measuredAt, !e.EndedAt.IsZero() && e.measuredAt.Sub(e.EndedAt) > lastWrites
	c.mu.Unlock()
	if at.After(since) && (final || time.Since(at) < recent) {
		return bytes
	}
	at, bytes = time.Now(), measure(dir)+measure(kept.PendingOf(dir))
	c.mu.Lock()
	defer c.mu.Unlock()
	e.bytes, e.measuredAt = bytes, at
	return bytes
}

// measure follows no link, and leaves out what it cannot read.
func measure(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := os.Lstat(name); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
