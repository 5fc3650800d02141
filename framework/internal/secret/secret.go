// Package secret reads passwords, tokens and the secrets of jobs from files.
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
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return "", err
	}
	return decode(path, data)
}

func decode(name string, data []byte) (string, error) {
	if len(data) > maxSize {
		return "", fmt.Errorf("%s is larger than %d KiB; put the secret alone in it", name, maxSize>>10)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	switch text := strings.TrimRight(string(data), "\r\n"); {
	case err != nil, !utf8.ValidString(text), strings.ContainsRune(text, 0):
		return "", fmt.Errorf("%s is not text; save it as UTF-8", name)
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("%s is empty; put the secret in it", name)
	default:
		return text, nil
	}
}
