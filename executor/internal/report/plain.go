package report

import (
	"regexp"
	"strings"
)

// escapes matches a terminal's commands: those for colours and the cursor, those for titles and links, and the short ones.
var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|[ -/]*[0-~])`)

// Plain returns what a terminal would show of a text, without its colours, and with only the last state of each progress bar.
func Plain(text string) string {
	lines := strings.Split(escapes.ReplaceAllString(text, ""), "\n")
	for i, line := range lines {
		line = strings.TrimRight(strings.ReplaceAll(line, "\b", ""), "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return strings.Join(lines, "\n")
}
