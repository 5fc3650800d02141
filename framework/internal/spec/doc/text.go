package doc

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/tfmesos/tfmesos/framework/internal/spec/diag"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns data as UTF-8 with no byte-order mark and "\n" for every line
// end. It refuses legacy encodings: a guess could change a path or a password.
func Decode(data []byte, report *diag.Report) (string, bool) {
	if wide := wideEncoding(data); wide != nil {
		if decoded, err := wide.NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	text := lineEnds.Replace(strings.TrimLeft(string(data), "\ufeff"))
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			report.Refuse(indexLines(text).pos(i), "", "this line is not UTF-8 text", "save the file as UTF-8")
			return "", false
		}
	}
	return text, true
}

// wideEncoding recognises UTF-16 and UTF-32 by a byte-order mark, and UTF-16
// also by the zero half of the ASCII character that starts every JSON file.
func wideEncoding(data []byte) encoding.Encoding {
	starts := func(mark string) bool { return bytes.HasPrefix(data, []byte(mark)) }
	switch {
	case len(data) < 2:
		return nil
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case starts("\xff\xfe"), data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case starts("\xfe\xff"), data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// lineIndex holds the offset at which each line of a text starts, and how many lines of the file come before the text.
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
