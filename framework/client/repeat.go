package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// IdempotencyKeyHeader names a submission, a retry or a restart. The server carries out one request with each key of a user's.
const IdempotencyKeyHeader = "Idempotency-Key"

// ErrOutcomeUnknown is wrapped by the error of a change whose answer was lost.
var ErrOutcomeUnknown = errors.New("the request may or may not have taken effect")

func outcomeUnknown(err error) error { return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err) }

const (
	// The pauses between the tries of a change come to about half a minute, which lets a server restart.
	changeTries, readTries   = 10, 3
	firstPause, longestPause = 100 * time.Millisecond, 8 * time.Second
	// repeatFor ends the tries sooner where each waits for its timeout.
	repeatFor = 150 * time.Second
	// longestRetryAfter is in seconds.
	longestRetryAfter = 5
)

// repeatable returns a client for a change that has the same effect however often it arrives.
func (c *Client) repeatable() *Client {
	other := *c
	other.idempotent = true
	return &other
}

// withKey returns a client for a change that the server recognises by its key. An empty key stands for a new one.
func (c *Client) withKey(key string) *Client {
	other := c.repeatable()
	other.key = cmp.Or(key, rand.Text())
	return other
}

// repeat sends a request again if the server, which has then done nothing, asks it to wait a moment;
// if a proxy has failed a read; or if the answer to a repeatable change is lost.
func (c *Client) repeat(ctx context.Context, method string, send func() error) error {
	var last error
	tries, unknown := 0, false
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2, RandomizationFactor: 0.2}
	// Retry's own error says less than the last try's.
	_, _ = backoff.Retry(ctx, func() (none struct{}, _ error) {
		last, tries = send(), tries+1
		foreign, _ := errors.AsType[*foreignError](last)
		refused, _ := errors.AsType[*Error](last)
		switch {
		case last == nil:
		case refused != nil && refused.Status == http.StatusTooManyRequests:
			if seconds, err := strconv.Atoi(refused.retryAfter); err == nil && seconds <= longestRetryAfter {
				return none, backoff.RetryAfter(seconds)
			}
		case method == http.MethodGet:
			if foreign != nil && foreign.status >= http.StatusInternalServerError && tries < readTries {
				return none, last
			}
		case refused != nil && refused.Status < http.StatusInternalServerError:
			// The server has judged the request itself, and would have recognised it if it had carried it out before.
			unknown = unknown && (refused.Status == http.StatusUnauthorized || refused.Status == http.StatusForbidden)
		case unknown, answerLost(last), c.key != "" && refused != nil && refused.Status == http.StatusBadGateway: // which these routes never give
			if c.idempotent && !unknown && c.Notify != nil && ctx.Err() == nil {
				c.Notify(fmt.Sprintf("%v; asking again, which is safe", last))
			}
			if unknown = true; c.idempotent {
				return none, last
			}
		}
		return none, nil
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(changeTries), backoff.WithMaxElapsedTime(repeatFor))
	if last != nil && unknown {
		return outcomeUnknown(last)
	}
	return last
}

// answerLost reports whether a request that failed so may have reached the server, whose answer did not come back.
func answerLost(err error) bool {
	if foreign, ok := errors.AsType[*foreignError](err); ok {
		return foreign.status >= http.StatusInternalServerError || foreign.status == http.StatusRequestTimeout
	}
	// A "remote error" is TLS's refusal of the connection.
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect" || op.Op == "remote error") {
		return false
	}
	return !errors.As(err, new(*Error)) && !errors.As(err, new(*redirectError)) &&
		!errors.As(err, new(*tls.CertificateVerificationError)) && !errors.Is(err, http.ErrSchemeMismatch)
}
