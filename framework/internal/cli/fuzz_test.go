package cli

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzWords gives any words to what reads tfrun's arguments, a size, an account, and text for the terminal.
func FuzzWords(f *testing.F) {
	for _, seed := range []string{"-w 2 -s1 -Gw=1 -fv --nwor 3 -- python -u a.py", "-V /a:/b -1", "8g", "ada:1:1", "\x1b[2J"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Fields(line)
		words, _ := parseLikeArgparse(tfrunCommand(&terminal{}).Flags(), args)
		require.Subset(t, args, words)
		_, _ = parseMiB(line)
		if account, err := parseAccount(line + ":1"); err == nil {
			require.True(t, strings.HasSuffix(account.IDs, ":1"))
		}
		require.False(t, strings.ContainsFunc(printable(line), func(r rune) bool { return !strconv.IsPrint(r) }))
	})
}
