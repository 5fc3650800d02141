package resource

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseAttributes(f *testing.F) {
	f.Add("rack:a;level:1.5;ports:[1-2,4-5]")
	f.Add("a:{b};:")
	f.Fuzz(func(t *testing.T, text string) {
		attributes, _ := ParseAttributes(text)
		for _, attribute := range attributes {
			_, err := attribute.Marshal()
			require.NoError(t, err)
		}
	})
}
