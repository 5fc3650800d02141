package config

import (
	"errors"
	"fmt"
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
	// mayContainSecret matches a line, of any notation, that has such a key, a URL with a password, or what may be a
	// webhook's URL: a key for one, a URL with a path or a query, or an escape that may stand for a part of one.
	mayContainSecret = regexp.MustCompile(`(?i)\b(` + secretWords + `|url|uri|address|endpoint|webhooks?)\b|:[^/\s]+@|https?://[^/?\s"]*[/?]|\\[/u]`)
	urlLike          = regexp.MustCompile(`[^/][/?]`)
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

// parseHidingSecrets is doc.ParseJSON, except that its errors do not quote a line that may contain a password,
// and that later errors cannot quote a webhook's URL from the tree.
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
	if ok {
		hideURLKeys(tree)
		for _, child := range tree.Children {
			if hints[strings.ToLower(child.Key)] == "webhooks" || doc.Closest(child.Key, []string{"webhooks"}) != "" {
				hideURLs(child)
			}
		}
	}
	return tree, ok
}

// hideURLKeys renames the keys of an object that may be URLs, since an error names its key. None of them is a known key.
func hideURLKeys(node *doc.Node) {
	for i, child := range node.Children {
		if urlLike.MatchString(child.Key) && !strings.HasPrefix(child.Key, "x-") {
			child.Key = fmt.Sprintf("key %d, which may be a URL", i+1)
		}
	}
}

// hideURLs is hideURLKeys at any depth. It also cuts a text down to its NUL byte, for which it would be quoted.
func hideURLs(node *doc.Node) {
	if hideURLKeys(node); strings.Contains(node.Text, "\x00") {
		node.Text = "…\x00…"
	}
	for _, child := range node.Children {
		hideURLs(child)
	}
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// quotesFrom reports whether a message may quote a part of line. It compares only the first word, since a quote has spaces in place of comments.
func quotesFrom(message, line string) bool {
	part, _ := strconv.Unquote(quoted.FindString(message))
	words := strings.Fields(strings.TrimSuffix(part, "…"))
	return len(words) > 0 && strings.Contains(line, words[0])
}
