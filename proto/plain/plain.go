// Package plain removes what a program writes for a terminal alone. The executor does so
// before it cuts a text short, and the framework for what comes from elsewhere.
package plain

import (
	"regexp"
	"strings"
)

var (
	// escapes matches a control sequence, such as a colour; a title or a link's address; and the short escapes that tput prints.
	escapes = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[()][0-B]|[78=>])`)
	// redrawn matches the part of a line that a progress bar went on to write over.
	redrawn = regexp.MustCompile(`[^\n]*\r([^\r\n])`)
)

// Text returns a program's output as plain text: with no colours, and only the last state of each progress bar.
func Text(text string) string {
	if !strings.ContainsAny(text, "\x1b\r\b") {
		return text
	}
	text = strings.ReplaceAll(escapes.ReplaceAllString(text, ""), "\b", "")
	return strings.ReplaceAll(redrawn.ReplaceAllString(text, "$1"), "\r", "")
}
