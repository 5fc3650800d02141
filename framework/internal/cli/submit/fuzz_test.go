package submit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// FuzzWords gives any words to what reads tfrun's arguments, and a size.
func FuzzWords(f *testing.F) {
	for _, seed := range []string{"-w 2 -s1 -Gw=1 -fv --nwor 3 -- python -u a.py", "-V /a:/b -1", "8g", "train -f0", "-f- a", "-f= a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Fields(line)
		words, _ := parseLikeArgparse(tfrunCommand(&cmdutil.Terminal{}).Flags(), args)
		require.Subset(t, args, words)
		_, _ = parseMiB(line)
	})
}
