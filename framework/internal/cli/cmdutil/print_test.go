package cmdutil

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type inColour struct{ bytes.Buffer }

func (*inColour) Colour() bool { return true }

func TestTablesAlignWideCharactersWithOrWithoutColour(t *testing.T) {
	var out inColour
	table := Table{{"NAME", "STATE", "N"}}
	table.Row("損失率", "failed", "1")
	table.Row("e\u0301🚀", "other", "failed")
	table.Print(&out)
	assert.Equal(t, "\x1b[1mNAME\x1b[m    \x1b[1mSTATE\x1b[m   \x1b[1mN\x1b[m\n損失率  \x1b[31mfailed\x1b[m  1\ne\u0301🚀     other   failed\n", out.String())
}

// FuzzPrintable checks that no text can steer a terminal.
func FuzzPrintable(f *testing.F) {
	for _, seed := range []string{"a\tb", "\x1b[2J"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		require.False(t, strings.ContainsFunc(Printable(line), func(r rune) bool { return !strconv.IsPrint(r) }))
	})
}
