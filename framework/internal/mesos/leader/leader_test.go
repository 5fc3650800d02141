package leader

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzContender(f *testing.F) {
	f.Add([]byte(`{"id": "a", "address": {"hostname": "m", "ip": "::1", "port": 5050}}`))
	f.Fuzz(func(t *testing.T, node []byte) {
		if _, url := readContender(node, true); url != "" {
			require.Regexp(t, "^https://", url)
		}
	})
}
