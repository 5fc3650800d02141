package auth

import (
	"fmt"
	"slices"
)

// This file keeps two users from having one Namespace.

// checkNewNamespace holds whatever the config file says, since namespaces can be turned on later.
// A user who has a token already is not new, and can get another.
func checkNewNamespace(user string, tokens []Token) error {
	if slices.ContainsFunc(tokens, func(t Token) bool { return t.User == user }) {
		return nil
	}
	for _, token := range tokens {
		if Namespace(token.User) == Namespace(user) {
			return fmt.Errorf("%s would get the namespace /%s, which is that of %s; choose another name", user, Namespace(user), token.User)
		}
	}
	return nil
}

// CheckNamespaces refuses two users with one namespace, and says how to rename the one who came second.
func (k *Keyring) CheckNamespaces() error {
	if k == nil {
		return nil
	}
	tokens, _ := k.current()
	owners := map[string]string{}
	for _, token := range tokens.all {
		namespace := Namespace(token.User)
		if first, taken := owners[namespace]; taken && first != token.User {
			return fmt.Errorf("the users %s and %s would both get the namespace /%s; rename %[2]s: run tfmesos token revoke %[2]s, "+
				"and make them a token under another name", first, token.User, namespace)
		}
		owners[namespace] = token.User
	}
	return nil
}
