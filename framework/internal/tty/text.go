package tty

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Width returns how many columns text takes: two for a wide character, and none for an accent.
func Width(text string) int {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return len(text)
	}
	return uniseg.StringWidth(text)
}

// Cut shortens a line without styles to a width.
func Cut(line string, width int) string {
	if Width(line) <= width {
		return line
	}
	kept := ""
	for letters := uniseg.NewGraphemes(line); letters.Next() && letters.Width() < width; width -= letters.Width() {
		kept += letters.Str()
	}
	return kept + "…"
}

// Steers reports whether a terminal would obey a character, or reorder a line for it.
func Steers(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// Spell returns a character as Go would escape it, such as \x1b.
func Spell(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") }

// Defuse spells out each character that would steer a terminal, but for newlines and tabs.
func Defuse(text string, spell func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if Steers(r) && r != '\n' && r != '\t' {
			out.WriteString(spell(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

const (
	escape     = '\x1b'
	resetStyle = "\x1b[m"
	// maxSequence is the length of the longest control sequence that is recognised.
	maxSequence = 64
)

var (
	sequence   = regexp.MustCompile(`^\x1b\[([0-?]*)([@-~])`)
	unfinished = regexp.MustCompile(`^\x1b(\[[0-?]*)?$`)
)

// filter lets a stream keep its colours and redraw its own line, as progress bars do, and no more.
// It drops the other control sequences of that form, and spells out whatever else would steer.
type filter struct {
	colour bool
	// pending is the start of a sequence or a character whose end has not come yet.
	pending []byte
	styled  bool
}

func (f *filter) pass(data []byte) (out []byte) {
	data, f.pending = append(f.pending, data...), nil
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		head := data[:min(len(data), maxSequence)]
		switch {
		case !utf8.FullRune(data), r == escape && len(data) < maxSequence && unfinished.Match(head):
			f.pending = data
			return out
		case r == escape && sequence.Match(head):
			match := sequence.FindSubmatch(head)
			if size = len(match[0]); f.allows(string(match[1]), match[2][0]) {
				out = append(out, match[0]...)
			}
		case r == '\n':
			out = append(f.unstyle(out), '\n')
		case Steers(r) && !strings.ContainsRune("\r\t\b", r):
			out = append(out, Spell(r)...)
		default:
			out = utf8.AppendRune(out, r)
		}
		data = data[size:]
	}
	return out
}

func (f *filter) allows(parameters string, command byte) bool {
	if command == 'm' && f.colour && !strings.ContainsAny(parameters, "<=>?") {
		f.styled = parameters != "" && parameters != "0"
		return true
	}
	return command == 'K'
}

// unstyle keeps a style from outliving its line.
func (f *filter) unstyle(out []byte) []byte {
	if f.styled {
		f.styled, out = false, append(out, resetStyle...)
	}
	return out
}
