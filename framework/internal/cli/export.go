package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

func writeJSON(w io.Writer, value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return writeJSONText(w, text.String())
}

// writeJSONText escapes the control characters that JSON allows as they are, but a terminal obeys.
func writeJSONText(w io.Writer, text string) error {
	_, err := io.WriteString(w, tty.Defuse(text, func(r rune) string { return fmt.Sprintf(`\u%04x`, r) }))
	return err
}
