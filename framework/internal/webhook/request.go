package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

const (
	requestTimeout = 15 * time.Second
	// maxAnswer is how much of an answer is read, only so that its connection can be used again.
	maxAnswer = 64 << 10
)

// post makes one try. After a failure, wait is how long the receiver has asked to be left alone, if it has.
// It takes a transport, since a client would follow redirects, and put the URL in its errors.
func post(ctx context.Context, transport http.RoundTripper, to *Receiver, webhook msg.Webhook) (wait time.Duration, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, fmt.Errorf("no answer in %s", requestTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(webhook.Body))
	if err != nil {
		return 0, errors.New("its url is not usable")
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "tfmesos")
	request.Header.Set("Webhook-Id", webhook.ID)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", sign(to.Keys, webhook.ID, timestamp, webhook.Body))
	request.Header["Idempotency-Key"] = nil // not sent: it lets the transport try again when a kept connection has been closed

	answer, err := transport.RoundTrip(request)
	if err != nil {
		return 0, withoutPath(err, request.URL)
	}
	defer answer.Body.Close()
	_, _ = io.CopyN(io.Discard, answer.Body, maxAnswer) // the status says all
	if answer.StatusCode/100 == 2 {
		return 0, nil
	}
	seconds, _ := strconv.ParseUint(answer.Header.Get("Retry-After"), 10, 32) // a date is passed over
	return time.Duration(seconds) * time.Second, refused(answer.StatusCode)
}

// refused quotes none of the receiver's own words, which may repeat its URL.
func refused(status int) error {
	text := strings.TrimSpace(fmt.Sprintf("it answered %d %s", status, http.StatusText(status)))
	switch {
	case status/100 == 3:
		text += ", and no redirect is followed; put its new address in the config file"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		text += "; check that it has the same secret, and the same time"
	}
	return errors.New(text)
}

// withoutPath is for an answer that is not HTTP. Its error quotes it, and it may be an echo of the request.
func withoutPath(err error, address *url.URL) error {
	for _, part := range []string{address.EscapedPath(), address.RawQuery} {
		if len(part) > 1 && strings.Contains(err.Error(), part) {
			return errors.New("its answer is not HTTP")
		}
	}
	return err
}
