package client

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// DigestHeader carries the SHA-256 of a backup, as RFC 9530 spells it.
const DigestHeader = "Repr-Digest"

// Backup writes a copy of the server's store, and returns its size. It is for
// admins. Only ctx limits how long it may take. After an error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, to io.Writer) (int64, error) {
	res, err := c.download(ctx, "/v1/backup", nil)
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, sum), res.Body)
	if err != nil {
		return size, fmt.Errorf("the backup from %s broke off: %w", c.URL(), err)
	}
	if res.Header.Get(DigestHeader) != "sha-256=:"+base64.StdEncoding.EncodeToString(sum.Sum(nil))+":" {
		return size, fmt.Errorf("what %s sent is no backup, or was changed on its way", c.URL())
	}
	return size, nil
}

// download returns a successful answer, whose body may take any time to read.
func (c *Client) download(ctx context.Context, path string, query url.Values) (res *http.Response, err error) {
	err = c.repeat(ctx, http.MethodGet, func() (err error) {
		res, err = c.withTimeout(0).open(ctx, http.MethodGet, path, query, "", nil) //nolint:bodyclose // the caller does
		return err
	})
	return res, err
}
