package task

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// A shell reads cmd and nothing else. These checks find what was written for a shell where there is none, and the reverse.

var (
	shellVariable = regexp.MustCompile(`\$(\{[A-Za-z_]\w*\}?|\([A-Za-z_]\w*\)?|[A-Za-z_]\w*)`)
	shellName     = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// scriptOption comes before a program's text, as in bash -lc and perl -e.
	scriptOption   = regexp.MustCompile(`^-[a-z]{0,3}[ce]$`)
	shellOperators = []string{"|", "||", "&&", ">", ">>", "<", "2>&1"}
)

// variableIn returns the first reference in text that a shell would expand, or "".
func variableIn(text string) string {
	if !strings.Contains(text, "$") {
		return ""
	}
	return shellVariable.FindString(text)
}

// warnIfUnexpanded is for a variable's value, which it does not quote: that may be a password.
func warnIfUnexpanded(v doc.Value, value string) {
	const fix = `; write the value in full, or set it in "cmd", as in: export PATH="/opt/bin:$PATH"; python train.py`
	switch {
	case variableIn(value) != "":
		v.Warn("$ is not expanded in a variable's value, which the task gets letter for letter" + fix)
	case strings.HasPrefix(value, "~/"):
		v.Warn("~ is not expanded in a variable's value, which the task gets letter for letter" + fix)
	}
}

// checkShellUse warns of args that need a shell, and of variables that the shell of cmd may drop.
func checkShellUse(fields *doc.Fields, role *job.Role) {
	for _, word := range role.Args {
		if scriptOption.MatchString(word) {
			break
		}
		found := variableIn(word)
		if found != strings.ToUpper(found) { // such as a field of awk's or jq's
			found = ""
		}
		if slices.Contains(shellOperators, word) {
			found = word
		}
		if found != "" {
			fields.Peek("args").Warn(fmt.Sprintf("no shell reads these words, so the program gets %s as it is; to have one, write sh -c and the whole line", diag.Quote(found)))
			break
		}
	}
	if env := fields.Peek("env"); role.Cmd != "" && env.Kind() == doc.Object {
		for _, variable := range env.Members("") {
			if !shellName.MatchString(variable.Key()) {
				variable.Warn(`some shells, Debian's and Ubuntu's among them, do not pass on a variable with such a name; use letters, digits and _, or "args" in place of "cmd"`)
			}
		}
	}
}
