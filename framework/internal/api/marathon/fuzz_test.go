package marathon

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"team==vision", `a\ b!=c,d`, "a in (b, c),d notin (e)", "("} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		once, err := parseSelector(text)
		if twice, again := parseSelector(text + "," + text); err == nil && again == nil && len(once) > 0 {
			labels := map[string]string{"team": "vision", "a": "b"}
			require.Equal(t, once.matches(labels), twice.matches(labels))
		}
	})
}
