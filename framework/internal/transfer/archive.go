package transfer

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/proto/idle"
)

// ErrBroken marks a copy that was cut short, or an archive that is not as Pack writes one.
var ErrBroken = errors.New("the copy did not arrive whole")

// errInvalid marks the second kind, which another try would not mend.
var errInvalid = fmt.Errorf("%w: the server sent what it should not", ErrBroken)

// silentFor is how long an archive may send nothing before its connection counts as dropped.
const silentFor = time.Minute

var versionAndOffset = regexp.MustCompile(`^([0-9a-f]{32})(?: (\d{1,18}))?$`)

// item is an entry of an archive, and its contents.
type item struct {
	*tar.Header
	io.Reader
	version string
	offset  int64
}

// readArchive fetches an archive, and calls take for each of its entries.
func (c *Copy) readArchive(ctx context.Context, span client.Span, take func(item) error) error {
	ctx, watched, stop := idle.Watch(ctx, silentFor)
	defer stop()
	span.Path = c.Path
	body, err := c.Archive(ctx, span)
	if err != nil {
		return requestError{err}
	}
	defer body.Close()

	// Small enough that the contents of a large file pass it by.
	archive := tar.NewReader(bufio.NewReaderSize(unended{watched(body)}, 64<<10))
	for {
		header, err := archive.Next()
		switch {
		case err == io.EOF: // any other is a failure
			return nil
		case errors.Is(err, ErrBroken):
			return err
		case err != nil:
			return fmt.Errorf("%w: %w", errInvalid, err)
		}
		it := item{Header: header, Reader: archive}
		if match := versionAndOffset.FindStringSubmatch(header.PAXRecords[commentKey]); match != nil {
			it.version = match[1]
			it.offset, _ = strconv.ParseInt(match[2], 10, 64) // 0 if there is none
		} else if header.Typeflag != tar.TypeDir && header.Typeflag != tar.TypeXGlobalHeader {
			return fmt.Errorf("%w: %q has no version", errInvalid, header.Name)
		}
		if it.offset > 0 && (it.version != span.Resume || it.offset != span.Offset) {
			return fmt.Errorf("%w: %q lacks its start", errInvalid, header.Name)
		}
		if err := take(it); err != nil {
			return err
		}
	}
}

// unended tells a failure to read an archive from one to write its files. An archive marks its own end,
// so that of the connection is a break, even where a proxy makes it look clean.
type unended struct{ io.Reader }

func (u unended) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if n > 0 || err == nil { // the error comes again
		return n, nil
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return 0, fmt.Errorf("%w: %w", ErrBroken, err)
}

// requestError is that of a request which the server refused, or did not answer.
type requestError struct{ error }

func (e requestError) Unwrap() error { return e.error }
