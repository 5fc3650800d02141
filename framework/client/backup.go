package client

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
)

// DigestHeader holds the SHA-256 of a backup, as RFC 9530 spells it.
const DigestHeader = "Repr-Digest"

// Backup writes a copy of the server's store, and returns its size. It is for
// admins. Only ctx limits how long it may take. After an error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, to io.Writer) (int64, error) {
	patient := *c.HTTP
	patient.Timeout = 0
	res, err := c.open(ctx, &patient, http.MethodGet, "/v1/backup", nil, "", nil)
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	if res.StatusCode >= http.StatusMultipleChoices {
		_, err := c.read(res)
		return 0, err
	}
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
