package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// Streams are the command's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// terminal is how commands talk to their user.
type terminal struct {
	Streams
	screen      *tty.Screen
	format      string
	printedJSON bool
	configPath  string
	config      *config.File
	// reword, if set, rewrites each warning.
	reword func(string) string
}

// addFlags adds the flags that every command has.
func (t *terminal) addFlags(root *cobra.Command) {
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

// configFile returns the config file, which is empty if there is none. It is read once, and only by a command that has a use for it.
func (t *terminal) configFile() (*config.File, error) {
	if t.config == nil {
		file, err := config.Load(t.configPath)
		if t.warn(file.Warnings); err != nil {
			return nil, err
		}
		t.config = &file
	}
	return t.config, nil
}

func (t *terminal) json() bool { return t.format == "json" }

// say writes a line for the user to standard error.
func (t *terminal) say(format string, args ...any) {
	fmt.Fprintf(t.Err, "tfmesos: %s\n", printable(fmt.Sprintf(format, args...)))
}

func (t *terminal) warn(warnings []string) {
	for i := range warnings {
		if t.reword != nil {
			warnings[i] = t.reword(warnings[i]) // in place, for the JSON that follows
		}
		t.say("warning: %s", warnings[i])
	}
}

func (t *terminal) printJSON(value any) error {
	t.printedJSON = true
	return writeJSON(t.Out, value)
}

// print writes value as JSON, or else calls text.
func (t *terminal) print(value any, text func(io.Writer)) error {
	if t.json() {
		return t.printJSON(value)
	}
	text(t.Out)
	return nil
}

// printAnswer prints the result of a client's method, or returns its error.
func (t *terminal) printAnswer(value any, err error, text func(io.Writer)) error {
	if err != nil {
		return fromServer(err)
	}
	return t.print(value, text)
}
