package idle

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAWaitForTheSenderCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, watched, stop := Watch(t.Context(), time.Minute)
		defer stop()
		body, sender := io.Pipe()
		context.AfterFunc(ctx, func() { sender.CloseWithError(context.Cause(ctx)) })
		for range 3 {
			time.AfterFunc(50*time.Second, func() { _, _ = sender.Write([]byte("x")) })
			_, err := watched(body).Read(make([]byte, 1))
			assert.NoError(t, err)
			time.Sleep(time.Hour)
		}
		_, err := io.ReadAll(watched(body))
		assert.EqualError(t, err, "nothing has come for 1m0s")
	})
}
