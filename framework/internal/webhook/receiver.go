package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/secret"
)

// Receiver is an entry of the config file's webhooks.
type Receiver struct {
	// Name stands for it in the log, the metrics and the store, since its URL may be a secret.
	Name string
	URL  string
	// Events has some of the Patterns, or none for all.
	Events     []string
	SecretFile string
	// Keys are those in the SecretFile, once ReadKeys has read them.
	Keys [][]byte
}

// DefaultName tells two URLs of one host apart, and gives away no more of them than the host.
func DefaultName(address *url.URL) string {
	sum := sha256.Sum256([]byte(address.String()))
	return fmt.Sprintf("%s-%x", address.Hostname(), sum[:4])
}

func (r *Receiver) wants(eventType string) bool {
	return len(r.Events) == 0 || slices.ContainsFunc(r.Events, func(pattern string) bool {
		return pattern == eventType || pattern == familyOf(eventType) || pattern == "*"
	})
}

const (
	secretPrefix = "whsec_"
	// MinKeyBytes is the least that Standard Webhooks asks for.
	MinKeyBytes = 24
	// SecretFix says how to make a secret.
	SecretFix = `make one with: echo "` + secretPrefix + `$(openssl rand -base64 32)"`
)

// ReadKeys returns a key for each line of a file: the bytes that whsec_BASE64 stands for, or else the text itself.
// Its errors quote none of the file.
func ReadKeys(path string) (keys [][]byte, err error) {
	text, err := secret.Read(path)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(text, "\n") {
		key := []byte(strings.TrimSpace(line))
		if encoded, ok := strings.CutPrefix(string(key), secretPrefix); ok {
			if key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err != nil || len(key) == 0 {
				return nil, fmt.Errorf("%s:%d: what follows %s is not base64; %s", path, i+1, secretPrefix, SecretFix)
			}
		}
		if len(key) > 0 {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// sign returns the header webhook-signature, which has a signature for each key.
func sign(keys [][]byte, id, timestamp string, body []byte) string {
	signatures := make([]string, len(keys))
	for i, key := range keys {
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(signatures, " ")
}
