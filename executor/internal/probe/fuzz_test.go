package probe

import (
	"cmp"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzOutput gives any text to what reads the probe's findings, and TensorFlow's log.
func FuzzOutput(f *testing.F) {
	f.Add("banner\n@@"+`{"library": "jax", "listed": true, "devices": [{"type": "GPU", "memory_bytes": 1}]}`+"\n@@{", uint8(7))
	f.Add("Could not load dynamic library 'libcudnn.so.8'; dlerror: a\nImportError: b", uint8(0))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		read := func(size int) findings {
			w := &findingsWriter{marker: "@@", rest: io.Discard}
			for piece := range slices.Chunk([]byte(text), size) {
				_, _ = w.Write(piece)
			}
			return w.result()
		}
		found := read(len(text) + 1)
		if len(text) < outputBytes {
			require.Equal(t, found, read(int(size)+1))
		}
		a := answer{findings: found, log: text}
		if outcome := cmp.Or(Check{}.diagnose(a, "It saw no GPU", text), Check{}.diagnoseGPU(a, "It failed", "GPU 0")); outcome != nil {
			require.NotEmpty(t, outcome.Cause)
		}
		_, _ = gist(text), lastLine(text)
	})
}
