package run

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestTailKeepsTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 20).Draw(t, "size")
		tail, all := NewTail(size), ""
		for _, chunk := range rapid.SliceOf(rapid.String()).Draw(t, "chunks") {
			n, _ := tail.Write([]byte(chunk))
			all += chunk
			assert.Equal(t, len(chunk), n)
			assert.Equal(t, all[max(0, len(all)-size):], tail.String())
		}
	})
}
