package auth

import (
	"cmp"
	"regexp"
	"strings"
)

var notInID = regexp.MustCompile(`[^a-z0-9-]+`)

// Namespace spells a user's name in the characters of a job's id: Ada_L@example.org gives ada-l-example.org.
func Namespace(user string) string {
	if user != "" && !strings.ContainsFunc(user, func(r rune) bool { return r < 'a' || r > 'z' }) { // as most are, and this is asked of every token
		return user
	}
	var labels []string
	for label := range strings.SplitSeq(strings.ToLower(user), ".") {
		if label = strings.Trim(notInID.ReplaceAllString(label, "-"), "-"); label != "" {
			labels = append(labels, label)
		}
	}
	return cmp.Or(strings.Join(labels, "."), "user")
}

// NamespaceOwner returns the user whose Namespace this is, or "". A token that has expired counts.
func (k *Keyring) NamespaceOwner(namespace string) string {
	if k == nil {
		return ""
	}
	tokens, _ := k.current()
	for _, token := range tokens.all {
		if Namespace(token.User) == namespace {
			return token.User
		}
	}
	return ""
}
