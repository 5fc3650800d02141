package secret

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"a\r\n", "\xff\xfea\x00", "\ufeff", "a\x00b"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := decode("file", data); err != nil {
			require.Regexp(t, `^file is (empty|not text|larger than 64 KiB); [\w -]+$`, err.Error(), "it quotes nothing")
		} else {
			require.True(t, text != "" && utf8.ValidString(text))
			require.NotContains(t, text, "\x00", "no variable can hold it")
		}
	})
}
