package upload

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"unicode"
)

func isASCII(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
}

// standIn returns a path with each element that is not ASCII replaced by one that is.
func standIn(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if !isASCII(part) {
			parts[i] = fmt.Sprintf("tfmesos-%.8x", sha256.Sum256([]byte(part)))
		}
	}
	return strings.Join(parts, "/")
}

// trueNames returns the contents of tfmesospb.NamesFile. A folder is renamed before what it contains.
func trueNames(entries []entry) []byte {
	var list []byte
	for _, e := range entries {
		if folder, base := path.Split(e.name); !isASCII(base) {
			list = fmt.Appendf(list, "%s%s\x00%s\x00", folder, standIn(base), base)
		}
	}
	return list
}
