package plain

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTextLeavesWhatATerminalWouldShow(t *testing.T) {
	for text, want := range map[string]string{
		"a\n\tb [1m": "a\n\tb [1m",
		"\x1b[1mInput 0\x1b[0m \x1b[38;5;33mx\x1b(B\x1b[m": "Input 0 x",
		"\x1b]8;;http://x\x1b\\link\x1b]8;;\a":             "link",
		"a\n1/3\b\b\b\r2/3\r\x1b[K3/3\r\nb\r":              "a\n3/3\nb",
	} {
		assert.Equal(t, want, Text(text))
	}
}
