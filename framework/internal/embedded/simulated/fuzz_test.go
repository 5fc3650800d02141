package simulated

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzFlags(f *testing.F) {
	for _, seed := range []string{"0=3g.40gb+1g.10gb", "0=", "1=" + string(cardFaults[0])} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if index, fault, err := ParseFault(text); err == nil {
			require.True(t, index >= 0 || index == WholeHost)
			require.Contains(t, text, string(fault))
		}
		if index, profiles, err := ParseMIG(text); err == nil {
			require.True(t, index >= 0 && len(profiles) <= maxSlices)
		}
	})
}
