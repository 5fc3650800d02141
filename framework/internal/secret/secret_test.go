package secret_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/secret"
)

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	read := func(content string) (string, error) {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return secret.Read(path)
	}
	for content, want := range map[string]string{
		"a":                              "a",
		" a b \n":                        " a b ",
		"\ufeffab\r\n\r\n":               "ab",
		"\xff\xfea\x00b\x00\r\x00\n\x00": "ab",
		"{\n  \"key\": 1\n}\n":           "{\n  \"key\": 1\n}",
	} {
		got, err := read(content)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for says, content := range map[string]string{"is empty": " \n", "is not text": "caf\xe9", "is larger": strings.Repeat("a", 1<<17)} {
		_, err := read(content)
		assert.ErrorContains(t, err, path+" "+says)
	}
}
