package doc

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns data, which is UTF-8 or has UTF-16's byte-order mark, as UTF-8 with no mark and "\n"
// for every line end. It refuses other encodings: a guess could change a path or a password.
func Decode(data []byte, report *diag.Report) (string, bool) {
	text := lineEnds.Replace(toUTF8(string(data)))
	for i, r := range text {
		// UTF-32 and unmarked UTF-16 come out with zero bytes, which no text has.
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			report.Refuse(indexLines(text).pos(i), "", "this line is not UTF-8 text, or contains a NUL byte", "save the file as UTF-8")
			return "", false
		}
	}
	return text, true
}

func toUTF8(saved string) string {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), saved) // these decoders never fail
	return text
}

// lineIndex contains the offset at which each line of a text starts, and how many lines of the file come before the text.
type lineIndex struct {
	starts  []int
	skipped int
}

func indexLines(text string) lineIndex {
	starts := []int{0}
	for i := range len(text) {
		if text[i] == '\n' {
			starts = append(starts, i+1)
		}
	}
	return lineIndex{starts: starts}
}

func (x lineIndex) pos(offset int) diag.Pos {
	line, _ := slices.BinarySearch(x.starts, offset+1)
	return diag.Pos{Line: x.skipped + line, Column: offset - x.starts[line-1] + 1}
}
