package mounts

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPathIsUnescapedOnce(t *testing.T) {
	assert.Equal(t, `/my home/a\040`, unescape(`/my\040home/a\134040`))
}
