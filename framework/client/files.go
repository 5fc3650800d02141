package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
)

// Files returns a tar archive of a file or a folder in an attempt's sandbox, by its path from the sandbox's top.
// Only ctx limits how long reading it may take.
func (c *Client) Files(ctx context.Context, attemptID, path string) (io.ReadCloser, error) {
	unhurried := *c.HTTP
	unhurried.Timeout = 0
	res, err := c.open(ctx, &unhurried, http.MethodGet, "/v1/files/"+attemptID, url.Values{"path": {path}}, "", nil)
	if err != nil {
		return nil, err
	}
	if res.StatusCode == http.StatusOK {
		return res.Body, nil
	}
	defer res.Body.Close()
	_, err = c.read(res)
	return nil, cmp.Or(err, errors.New("the answer is not a tfmesos server's"))
}
