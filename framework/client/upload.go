package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// UploadType is the Content-Type of an upload. No form on another site can send it.
const UploadType = "application/gzip"

// uploadTimeout lets the largest archive cross a link of 1 Mbit/s.
const uploadTimeout = 30 * time.Minute

// Upload is an archive that the server has stored.
type Upload struct {
	// ID is the archive's SHA-256, for SubmitOptions.Upload.
	ID string `json:"id"`
}

// Upload sends a gzipped tar of one folder named "upload".
func (c *Client) Upload(ctx context.Context, archive []byte) (Upload, error) {
	if c.HTTP.Timeout != 0 {
		c = c.withTimeout(max(c.HTTP.Timeout, uploadTimeout))
	}
	return decode[Upload](c.repeatable().send(ctx, http.MethodPost, "/v1/uploads", nil, UploadType, archive))
}

// Git says where uploaded code came from.
type Git struct {
	Commit string `json:"commit"`
	// Dirty says that the upload differs from the commit: a file had been changed, added or removed.
	Dirty bool `json:"dirty"`
}

// addTo adds nothing for nil.
func (g *Git) addTo(query url.Values) {
	if g != nil {
		query.Set("commit", g.Commit)
		query.Set("dirty", strconv.FormatBool(g.Dirty))
	}
}
