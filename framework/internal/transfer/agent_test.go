package transfer

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// changing is a sandbox with one file, whose text and time are the next ones once it has been read from.
type changing struct {
	text, next         string
	modified, nextTime time.Time
}

func (c *changing) List(context.Context, string) ([]Entry, error) {
	return []Entry{{Name: "log", Size: int64(len(c.text)), Modified: c.modified}}, nil
}

func (c *changing) Read(_ context.Context, _ string, offset, length int64) ([]byte, int64, error) {
	text, size := c.text, int64(len(c.text))
	c.text, c.modified = c.next, c.nextTime
	return []byte(text[min(offset, size):min(offset+length, size)]), size, nil
}

func TestAFileThatChangesOnItsAgent(t *testing.T) {
	old, before, now := strings.Repeat("o", 2*headSize), time.Unix(1, 0), time.Now()
	pack := func(sandbox *changing) error {
		tree, err := InSandbox(t.Context(), sandbox, "task", "", ".")
		require.NoError(t, err)
		return tree.Pack(t.Context(), io.Discard, client.Span{})
	}
	require.NoError(t, pack(&changing{old, old + "more", before, now}))
	require.ErrorContains(t, pack(&changing{old, "o", before, now}), "shrank")
	require.ErrorContains(t, pack(&changing{old, strings.ToUpper(old), before, now}), "changed")
	require.ErrorContains(t, pack(&changing{old, strings.ToUpper(old), now, now}), "changed", "within one second")
}

func TestNoAgentIsAskedForAPathOutsideTheSandbox(t *testing.T) {
	for _, name := range []string{"..", "../other", "a/../../b", "/etc/hostname", "a\x00b"} {
		_, err := InSandbox(t.Context(), nil, "task", "upload", name)
		assert.ErrorIs(t, err, ErrOutside, name)
	}
}
