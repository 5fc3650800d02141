package config

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

const (
	inlineSecret = "a password cannot be written in this file"
	secretWords  = `pass|passwd|password|secret|token|auth|api[_-]?key|identity[_-]?token`
)

var (
	secretKey = regexp.MustCompile(`(?i)^(` + secretWords + `)$`)
	// mayContainSecret matches a line, of any notation, that gives such a key a URL with a password, or one with a path or query, as a webhook's is.
	mayContainSecret = regexp.MustCompile(`(?i)\b(` + secretWords + `)\b|:[^/\s]+@|https?:\\?/\\?/[^/?\s"]+[/?]\w`)
)

// refuseSecrets refuses each key of f that would contain a password, and quotes none.
func refuseSecrets(f *doc.Fields, fix string) (found bool) {
	for _, member := range f.Members("") {
		if secretKey.MatchString(member.Key()) && !member.Empty() {
			f.Skip(member.Key())
			member.Refuse(inlineSecret, fix)
			found = true
		}
	}
	return found
}

// parseHidingSecrets is doc.ParseJSON, except that its errors do not quote a line that may contain a password.
func parseHidingSecrets(text string, report *diag.Report) (*doc.Node, bool) {
	own := diag.NewReport("")
	tree, ok := doc.ParseJSON(text, own)
	if invalid, failed := errors.AsType[*diag.Error](own.Err()); failed {
		p, lines := invalid.Problems[0], strings.Split(text, "\n")
		// A missing comma is reported on one line, with a quote of the next.
		for _, line := range lines[p.Line-1:] {
			if mayContainSecret.MatchString(line) && quotesFrom(p.Message, line) {
				p.Message = "the JSON is broken here, near what may be a password"
			}
		}
		report.Refuse(diag.Pos{Line: p.Line}, "", p.Message, p.Fix)
	}
	return tree, ok
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// quotesFrom reports whether a message quotes a part of line.
func quotesFrom(message, line string) bool {
	part, err := strconv.Unquote(quoted.FindString(message))
	return err == nil && strings.Contains(line, strings.TrimSuffix(part, "…"))
}
