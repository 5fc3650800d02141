// Package secret reads passwords and tokens from files.
package secret

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSize leaves room for a cloud's key file, which serves as a registry's password.
const maxSize = 64 << 10

// Read returns a file's text without the byte-order mark and the last line
// ends that an editor adds. Its errors name the file, and quote none of it.
func Read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	switch text := strings.TrimRight(string(data), "\r\n"); {
	case err != nil:
		return "", err
	case len(data) > maxSize:
		return "", fmt.Errorf("%s is larger than %d KiB; put the secret alone in it", path, maxSize>>10)
	case !utf8.ValidString(text):
		return "", fmt.Errorf("%s is not text; save it as UTF-8", path)
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("%s is empty; put the secret in it", path)
	default:
		return text, nil
	}
}
