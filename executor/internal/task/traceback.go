package task

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/report"
)

// linesAfterError may follow an error that still counts as the end of a log: the rest of its message, and what libraries print as they unload.
const linesAfterError = 20

const maxErrorBytes = 200

// traceback matches one of Python's. It gives the line that says it was ignored, if any, and its error.
var traceback = regexp.MustCompile(`(?m)(^Exception ignored.*\n)?^(?:\[rank\d+\]: )?Traceback \(most recent call last\):\n(?:(?:\[rank\d+\]: )?(?:[ \t].*)?\n)+(\S.*)`)

// finalError returns the error of a Python traceback at the end of a log, or "".
func finalError(log string) string {
	all := traceback.FindAllStringSubmatchIndex(log, -1)
	for i := len(all) - 1; i >= 0 && strings.Count(log[all[i][1]:], "\n") <= linesAfterError; i-- {
		if m := all[i]; m[2] < 0 { // an ignored one comes from a destructor, and ends nothing
			return log[m[4]:m[5]]
		}
	}
	return ""
}

// remarkOnError warns of a Python that failed in a command that did not.
func (t *Task) remarkOnError(stdout, stderr string) {
	if line := cmp.Or(finalError(stderr), finalError(stdout)); line != "" {
		t.warn("The command exited with code 0, but its output ends with a Python error: %s. A shell gives the code of its last program, "+
			`such as tee; to fail with any, run it with "bash -eo pipefail".`, report.Head(strings.TrimRight(line, ".\r"), maxErrorBytes))
	}
}
