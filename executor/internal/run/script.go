package run

import (
	"io"
	"os"
	"strings"
)

// ReadHead returns the start of a script, or "" for what is no regular file.
// It looks before it opens, since the command would lose what is read from a FIFO.
func ReadHead(path string, most int64) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 { // a file in /proc has no size, and may block
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, most))
	return string(text)
}

// FirstLine returns as much of a script's first line as Linux reads, with any carriage return.
func FirstLine(path string) string {
	const most = 256
	line, _, _ := strings.Cut(ReadHead(path, most), "\n")
	return line
}
