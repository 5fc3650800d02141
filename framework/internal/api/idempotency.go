package api

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const maxKeyLength = 255

// keyedRequest returns what identifies a request that has an Idempotency-Key, or else nil. Contents stands for its body and its job.
func keyedRequest(r *http.Request, contents []byte) (*job.Request, error) {
	keys := r.Header.Values(client.IdempotencyKeyHeader)
	if keys == nil {
		return nil, nil
	}
	key := strings.Trim(keys[0], `"`) // the IETF's draft has quotes, and most clients leave them out
	if len(keys) > 1 || key == "" || len(key) > maxKeyLength {
		return nil, failure(http.StatusBadRequest, "send one %s of 1 to %d characters, such as a UUID", client.IdempotencyKeyHeader, maxKeyLength)
	}
	route := strings.TrimSuffix(r.Pattern, "/{$}")
	return &job.Request{Key: hash(sender(r).User, key), Digest: hash(route, r.URL.Query().Encode(), string(contents))}, nil
}

// keyedUpload is keyedRequest for a request that may name an upload. A repeat from a fresh checkout
// has the same files in another archive, since their times differ, and counts as the same request.
func (s *Server) keyedUpload(r *http.Request, contents []byte) (*job.Request, error) {
	request, err := keyedRequest(r, contents)
	query := r.URL.Query()
	if request == nil || !query.Has("upload") {
		return request, err
	}
	made := s.Control.Records.RunsOfRequest(request.Key)
	if len(made) == 0 || !s.Uploads.SameFiles(made[0].Spec.Upload, query.Get("upload")) {
		return request, nil
	}
	query.Set("upload", made[0].Spec.Upload)
	first := r.Clone(r.Context())
	first.URL.RawQuery = query.Encode()
	return keyedRequest(first, contents)
}

func hash(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:16])
}
