package cli

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

func newRoot() *cobra.Command {
	return rootCommand(&cmdutil.Terminal{Streams: Streams{Out: io.Discard, Err: io.Discard}}, "")
}

// allCommands returns a command and those below it that --help lists.
func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			all = append(all, allCommands(sub)...)
		}
	}
	return all
}

// invocation finds the arguments of tfmesos in a line of shell.
var invocation = regexp.MustCompile(`(?m)(?:^|[\s(])(?:tfmesos |(tfrun ))((?:'[^']*'|"[^"]*"|[^|>&;#)\n])*)`)

func TestEveryHelpHasExamplesThatItsFlagsAccept(t *testing.T) {
	for _, cmd := range allCommands(newRoot()) {
		_, help, _ := run("", strings.TrimPrefix(cmd.CommandPath(), "tfmesos")+" --help")
		assert.Contains(t, help, "Examples:\n"+cmd.Example, cmd.CommandPath())

		shown := false
		for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1) {
			words, err := shlex.Split(match[1] + match[2])
			require.NoError(t, err, match[0])
			found, args, err := newRoot().Find(words)
			require.NoError(t, err, match[0])
			shown = shown || strings.HasPrefix(found.CommandPath(), cmd.CommandPath())
			if !found.DisableFlagParsing {
				assert.NoError(t, found.ParseFlags(args), match[0])
				assert.NoError(t, found.ValidateArgs(found.Flags().Args()), match[0])
				assert.NoError(t, found.ValidateFlagGroups(), match[0])
			}
		}
		assert.True(t, shown, "%s needs an Example of its own use", cmd.CommandPath())
	}
}

func TestTheManualListsEveryCommandAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../../docs/commands.md")
	require.NoError(t, err)
	table, _, _ := strings.Cut(string(page), "| Exit code |")

	var listed, existing []string
	for _, row := range regexp.MustCompile("(?m)^\\| (`.*?) \\| ").FindAllStringSubmatch(table, -1) {
		for _, name := range regexp.MustCompile("`([a-z][a-z-]*(?: [a-z][a-z-]*)*)[^`]*`").FindAllStringSubmatch(row[1], -1) {
			listed = append(listed, "tfmesos "+name[1])
		}
	}
	for _, cmd := range allCommands(newRoot())[1:] {
		if cmd.Runnable() && cmd.Parent().Name() != "completion" || cmd.Name() == "completion" {
			existing = append(existing, cmd.CommandPath())
		}
	}
	slices.Sort(listed)
	assert.ElementsMatch(t, existing, slices.Compact(listed), "each command needs a place in the first column of a table in docs/commands.md")
}
