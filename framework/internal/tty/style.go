package tty

import "io"

// Style is a way to show text.
type Style string

// The styles, which follow the terminal's own palette.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Colour reports whether the stream shows styles.
func (s *Stream) Colour() bool { return s.filter.colour }

// On returns text in the style, if it is bound for a writer that shows styles.
func (style Style) On(w io.Writer, text string) string {
	if styled, ok := w.(interface{ Colour() bool }); !ok || !styled.Colour() || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + resetStyle
}
