package auth

import "crypto/subtle"

// Keyring holds the tokens that a server accepts. A nil Keyring is that of a server without any.
type Keyring struct{ operator string }

// NewKeyring returns a keyring with the server's own token, or nil if that is "".
func NewKeyring(operator string) *Keyring {
	if operator == "" {
		return nil
	}
	return &Keyring{operator: operator}
}

// Identify returns whose token this is, or the zero Identity.
func (k *Keyring) Identify(token string) Identity {
	if subtle.ConstantTimeCompare([]byte(token), []byte(k.operator)) == 1 {
		return Operator
	}
	return Identity{}
}
