package sandbox

import (
	"context"
	"io"
)

// Download implements transfer.Downloader.
func (f files) Download(ctx context.Context, name string) (io.ReadCloser, error) {
	body, err := f.reader.Download(ctx, f.sandbox, name)
	return body, fileError(err)
}
