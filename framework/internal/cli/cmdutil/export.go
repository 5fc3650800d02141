package cmdutil

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// WriteJSON writes a value as indented JSON that cannot steer a terminal.
func WriteJSON(w io.Writer, value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return WriteJSONText(w, text.String())
}

// WriteJSONText escapes the control characters that JSON allows as they are, but a terminal obeys.
func WriteJSONText(w io.Writer, text string) error {
	_, err := io.WriteString(w, tty.Defuse(text, func(r rune) string { return fmt.Sprintf(`\u%04x`, r) }))
	return err
}

// Printable makes one line of text that cannot steer the terminal.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsPrint(r):
			out.WriteRune(r)
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		default:
			out.WriteString(tty.Spell(r))
		}
	}
	return out.String()
}
