package tty

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyColoursAndTheOwnLineGetThroughHoweverTheyArrive(t *testing.T) {
	for log, want := range map[string]string{
		"\x1b[1m3/9\x1b[0m ━━ 損失\b\r\x1b[2K\tx\n":     "\x1b[1m3/9\x1b[0m ━━ 損失\b\r\x1b[2K\tx\n",
		"\x1b[8mhidden\nshown":                        "\x1b[8mhidden\x1b[m\nshown",
		"a\x1b[2J\x1b[3A\x1b[?1049h\x1b[6n\x1b[>4;2m": "a",
		"\x1b]52;c;aGk=\a\x1bc":                       `\x1b]52;c;aGk=\a\x1bc`,
		"\u009b2J\u202e\x9b\x7f":                      `\u009b2J\u202e` + "\ufffd" + `\x7f`,
		"\x1b[" + strings.Repeat("1", 99) + "m":       `\x1b[` + strings.Repeat("1", 99) + "m",
	} {
		for size := 1; size <= len(log); size++ {
			f, got := filter{colour: true}, ""
			for rest := log; rest != ""; rest = rest[min(size, len(rest)):] {
				got += string(f.pass([]byte(rest[:min(size, len(rest))])))
			}
			require.Equal(t, want, got, "in pieces of %d", size)
		}
	}
}

func TestWidths(t *testing.T) {
	assert.Equal(t, []int{3, 4, 1, 2}, []int{Width("abc"), Width("損失"), Width("e\u0301"), Width("🚀")})
	assert.Equal(t, []string{"損失率", "損失…", "損…"}, []string{Cut("損失率", 6), Cut("損失率", 5), Cut("損失率", 4)})
}

// shown returns all that use writes to a terminal of 10 columns and 2 lines.
func shown(t *testing.T, use func(terminal *os.File)) string {
	outside, inside, err := pty.Open()
	require.NoError(t, err)
	defer outside.Close()
	require.NoError(t, pty.Setsize(inside, &pty.Winsize{Cols: 10, Rows: 2}))
	use(inside)
	require.NoError(t, inside.Close())
	text, _ := io.ReadAll(outside) // its end is an error
	return strings.NewReplacer("\r\n", "\n", "\x1b", "^").Replace(string(text))
}

func TestTheStatusStaysBelowAndGivesWay(t *testing.T) {
	for env, want := range map[[2]string]string{
		{"xterm", ""}:  "\rrunning …^[K\r^[K^[31mone^[m\n\rrunning …^[K\r^[K50%\n\rnext^[K\r^[K",
		{"xterm", "1"}: "\rrunning …^[K\r^[Kone\n\rrunning …^[K\r^[K50%\n\rnext^[K\r^[K",
		{"dumb", ""}:   "one\n50%\n",
	} {
		t.Setenv("TERM", env[0])
		t.Setenv("NO_COLOR", env[1])
		assert.Equal(t, want, shown(t, func(terminal *os.File) {
			s := New(terminal, terminal)
			s.SetStatus("running for long")
			fmt.Fprintln(s.Out, Red.On(s.Out, "one"))
			fmt.Fprint(s.Out, "50%")
			s.SetStatus("next")
			fmt.Fprintln(s.Err)
			s.Close()
		}), env)
	}
}

func TestAPageFitsAndIsGivenBack(t *testing.T) {
	t.Setenv("TERM", "xterm")
	assert.Equal(t, "^[?1049h^[?7l^[Ha^[K\r\nb^[J^[?7h^[?1049l", shown(t, func(terminal *os.File) {
		page := New(terminal, terminal).OpenPage()
		page.Draw(func(w io.Writer) { fmt.Fprint(w, "a\x1b[2J\nb\nc\n") })
		page.Close()
	}))
}

func TestOtherStreamsPassUnchanged(t *testing.T) {
	var out bytes.Buffer
	s := New(&out, &out)
	s.SetStatus("running")
	fmt.Fprint(s.Out, Red.On(s.Out, "\x1b[2J\xff"))
	s.Close()
	assert.Equal(t, "\x1b[2J\xff", out.String())
	assert.Nil(t, s.OpenPage())

	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()
	t.Setenv("TERM", "xterm")
	shown(t, func(terminal *os.File) { assert.False(t, New(w, terminal).Live()) })
}
