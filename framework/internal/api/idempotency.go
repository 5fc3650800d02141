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

func hash(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:16])
}
