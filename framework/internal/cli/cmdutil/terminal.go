// Package cmdutil is what all commands share: the terminal, exit codes, the config file and the server's client.
package cmdutil

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// Streams are standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Terminal is how commands talk to their user.
type Terminal struct {
	Streams
	Screen *tty.Screen
	// Reword, if set, rewrites each warning.
	Reword func(string) string

	format, configPath string
	printedJSON        bool
	config             *config.File
}

// AddFlags adds the flags that every command has.
func (t *Terminal) AddFlags(root *cobra.Command) {
	root.PersistentFlags().StringVarP(&t.format, "output", "o", "text", "text, or json for one JSON value on standard output")
	usage := "`FILE` of the cluster's settings (default $" + config.Env + ", ~/.config/tfmesos/config.json or /etc/tfmesos/config.json)"
	root.PersistentFlags().Func("config", usage, func(path string) error {
		if t.configPath = path; path == "" {
			return fmt.Errorf("name a file, or %s for none", os.DevNull)
		}
		return nil
	})
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		if t.format != "text" && t.format != "json" {
			return fmt.Errorf("--output is %q; give text or json", t.format)
		}
		return nil
	}
}

// JSON reports whether the user asked for --output json.
func (t *Terminal) JSON() bool { return t.format == "json" }

// Say writes a line for the user to standard error.
func (t *Terminal) Say(format string, args ...any) {
	fmt.Fprintf(t.Err, "tfmesos: %s\n", Printable(fmt.Sprintf(format, args...)))
}

// Confirm asks a question, and reports whether the answer is yes. Where nobody is at a terminal to answer, it is.
func (t *Terminal) Confirm(question string) bool {
	in, isFile := t.In.(*os.File)
	if !isFile || !term.IsTerminal(int(in.Fd())) || !t.Screen.Err.IsTerminal() {
		return true
	}
	fmt.Fprintf(t.Err, "tfmesos: %s [y/N] ", Printable(question))
	answer, _ := bufio.NewReader(in).ReadString('\n') // the end of the input is a no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// Warn says each warning.
func (t *Terminal) Warn(warnings []string) {
	for i := range warnings {
		if t.Reword != nil {
			warnings[i] = t.Reword(warnings[i]) // in place, for the JSON that follows
		}
		t.Say("warning: %s", warnings[i])
	}
}

// PrintJSON writes the command's one JSON value to standard output.
func (t *Terminal) PrintJSON(value any) error {
	t.printedJSON = true
	return WriteJSON(t.Out, value)
}

// Print writes value as JSON, or else calls text.
func (t *Terminal) Print(value any, text func(io.Writer)) error {
	if t.JSON() {
		return t.PrintJSON(value)
	}
	text(t.Out)
	return nil
}

// PrintAnswer prints the result of a client's method, or returns its error.
func (t *Terminal) PrintAnswer(value any, err error, text func(io.Writer)) error {
	if err != nil {
		return FromServer(err)
	}
	return t.Print(value, text)
}
