package task

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// A shell exits with these if it cannot run a program, or cannot find it or its interpreter.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// maxWords bounds the files that are looked at.
const maxWords = 200

// windowsLineEnds returns a sentence about a script that the command names and whose lines end in
// CR LF, or "". A shell always minds them. Other interpreters do only in the #! line, and then never start.
func windowsLineEnds(argv []string, env run.Env, neverStarted bool) string {
	words := strings.FieldsFunc(strings.Join(argv, " "), func(c rune) bool { return strings.ContainsRune(" \t\n;&|()<>'\"`", c) })
	for i, word := range words[:min(len(words), maxWords)] {
		path := os.Expand(word, func(name string) string { return env[name] })
		if found, err := env.LookPath(path); err == nil {
			path = found
		}
		line := run.FirstLine(path)
		forShell := strings.HasSuffix(path, ".sh") || i > 0 && slices.Contains([]string{"sh", "bash", "source", "."}, filepath.Base(words[i-1]))
		if strings.HasSuffix(line, "\r") && (forShell || neverStarted && strings.HasPrefix(line, "#!")) {
			return fmt.Sprintf("The script %s has Windows line ends, and Linux takes each carriage return for part of a word; "+
				"save it with Unix line ends (LF), or convert it with dos2unix.", word)
		}
	}
	return ""
}
