package transfer

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// Copy fetches a file or a folder from a server. After a break it asks only for what it lacks.
type Copy struct {
	// Path is the clean path that List and Archive are for.
	Path    string
	List    func(ctx context.Context, after string) (client.FileList, error)
	Archive func(context.Context, client.Span) (io.ReadCloser, error)
	// Patience is how long it goes on trying without getting further.
	Patience time.Duration
	// OnProgress is called for each piece that arrives, and OnBreak before the first try to go on.
	OnProgress func(Progress)
	OnBreak    func(error)

	progress Progress
	listed   bool
	buffer   []byte
}

// Progress counts what is there, and what is to be there in all.
type Progress struct {
	Files, TotalFiles int
	Bytes, TotalBytes int64
}

// Result says what was copied.
type Result struct {
	// Path is where the file or folder now is.
	Path  string `json:"path"`
	Files int    `json:"files"`
	Bytes int64  `json:"bytes"`
	// LeftOut names each thing that could not be copied, and says why.
	LeftOut []string `json:"leftOut"`
}

// IsRemote reports whether a Copy failed for want of an answer, or was refused.
func IsRemote(err error) bool { return errors.As(err, new(requestError)) || errors.Is(err, ErrBroken) }

// To copies to the place that Destination gives for a file or for a folder. It makes nothing outside that.
// A file is replaced only by a whole one. After a failure, another Copy to the same place goes on from there.
func (c *Copy) To(ctx context.Context, destination Destination) (result Result, err error) {
	var to *target
	defer func() {
		if to != nil {
			err = cmp.Or(err, to.close(err == nil))
		}
	}()
	err = c.persist(ctx, func() error {
		page, err := c.list(ctx, "")
		if err == nil && to == nil {
			to, err = openTarget(destination, !c.isFile(page))
		}
		if err != nil {
			return err
		}
		spans, err := c.missing(ctx, to, page)
		result = Result{Path: to.path, LeftOut: []string{}}
		for i := 0; err == nil && i < len(spans); i++ {
			to.top = ""
			err = c.readArchive(ctx, spans[i], func(it item) error {
				if it.Typeflag == tar.TypeXGlobalHeader {
					result.LeftOut = append(result.LeftOut, it.PAXRecords[commentKey])
					return nil
				}
				return to.take(it, c.write)
			})
		}
		return err
	})
	result.Files, result.Bytes = c.progress.Files, c.progress.Bytes
	return result, err
}

func (c *Copy) list(ctx context.Context, after string) (client.FileList, error) {
	page, err := c.List(ctx, after)
	if err != nil {
		return page, requestError{err}
	}
	c.listed = true
	return page, nil
}

func (c *Copy) isFile(first client.FileList) bool {
	return len(first.Entries) == 1 && first.Entries[0].Type == client.TypeFile && first.Entries[0].Path == string([]rune(c.Path))
}

// missing reads the list from its first page on, and returns the stretches of it that have not arrived. It counts the rest as progress.
func (c *Copy) missing(ctx context.Context, to *target, page client.FileList) (spans []client.Span, err error) {
	partial, err := to.partialFiles()
	if err != nil {
		return nil, err
	}
	var found Progress
	var last string // the latest entry that is there
	var inSpan bool
	for {
		for _, entry := range page.Entries {
			name, _ := filepath.Rel(c.Path, entry.Path)
			has, files := to.has(name, entry), 0
			if entry.Type == client.TypeFile {
				files = 1
			}
			found.TotalFiles, found.TotalBytes = found.TotalFiles+files, found.TotalBytes+entry.Size
			if has {
				if inSpan {
					spans[len(spans)-1].Before = entry.Path
				}
				last, inSpan, found.Files, found.Bytes = entry.Path, false, found.Files+files, found.Bytes+entry.Size
				continue
			}
			if !inSpan {
				spans, inSpan = append(spans, client.Span{After: last}), true
			}
			if size, ok := partial[entry.Version]; ok {
				spans[len(spans)-1].Resume, spans[len(spans)-1].Offset = entry.Version, size
				delete(partial, entry.Version)
			}
		}
		if page.Next == "" {
			c.progress = found
			return spans, to.discard(partial)
		}
		if page, err = c.list(ctx, page.Next); err != nil {
			return nil, err
		}
	}
}

// write copies an item's contents, and counts them.
func (c *Copy) write(w io.Writer, it item) error {
	if c.buffer == nil {
		c.buffer = make([]byte, bufferSize)
	}
	c.progress.Bytes += it.offset
	for {
		n, err := it.Read(c.buffer)
		if _, err := w.Write(c.buffer[:n]); err != nil {
			return err
		}
		c.progress.Bytes += int64(n)
		if err == io.EOF { //nolint:errorlint // as io.Reader says
			c.progress.Files++
			c.OnProgress(c.progress)
			return nil
		} else if err != nil {
			return err
		}
		c.OnProgress(c.progress)
	}
}

// Print writes the contents of one file.
func (c *Copy) Print(ctx context.Context, w io.Writer) error {
	var span client.Span
	return c.persist(ctx, func() error {
		err := c.readArchive(ctx, span, func(it item) error {
			if it.Typeflag != tar.TypeReg {
				return errors.New("only a file can go to standard output; name a folder to copy this one to")
			} else if it.offset != span.Offset {
				return fmt.Errorf("%q has changed since the break, so what was printed is incomplete; copy it again", c.Path)
			}
			c.listed, c.progress = true, Progress{TotalFiles: 1, TotalBytes: it.offset + it.Size}
			span.Resume = it.version
			return c.write(w, it)
		})
		span.Offset = c.progress.Bytes
		return err
	})
}

// persist calls try again after a break. It does not if the very first request fails: the server's address may be wrong.
func (c *Copy) persist(ctx context.Context, try func() error) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, MaxInterval: 2 * time.Second, Multiplier: 2}
	var furthest int64
	var stuckSince time.Time
	for {
		err := try()
		refused, _ := errors.AsType[*client.Error](err)
		if !IsRemote(err) || errors.Is(err, errInvalid) || !c.listed || refused != nil && refused.Status < http.StatusInternalServerError || ctx.Err() != nil {
			return err
		}
		if reached := c.progress.Bytes + int64(c.progress.Files); reached > furthest || stuckSince.IsZero() {
			furthest, stuckSince = reached, time.Now()
			pauses.Reset()
			c.OnBreak(err)
		}
		if time.Since(stuckSince) >= c.Patience {
			return err
		}
		if !wait.Sleep(ctx, pauses.NextBackOff()) {
			return err
		}
	}
}
