package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
)

// completionTimeout keeps a server that is away from freezing the shell.
const completionTimeout = 2 * time.Second

// plainWord matches what is safe to hand to a shell's completion, which may evaluate it.
var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// addCompletion adds the command that prints each shell's script.
func addCompletion(root *cobra.Command, term *cmdutil.Terminal) {
	completeArguments(root, term)
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print a shell's script for completing commands, flags and job ids"
	completion.Example = "  tfmesos completion bash > ~/.local/share/bash-completion/completions/tfmesos"
	for _, shell := range completion.Commands() {
		shell.Example = "  tfmesos completion " + shell.Name() + " > tfmesos." + shell.Name()
	}
}

// completeArguments has each command complete what its usage line names as its first argument.
func completeArguments(cmd *cobra.Command, term *cmdutil.Terminal) {
	for _, sub := range cmd.Commands() {
		completeArguments(sub, term)
	}
	usage := strings.Fields(cmd.Use)
	if len(usage) < 2 || cmd.Flag("server") == nil {
		return
	}
	argument, repeats := strings.CutSuffix(strings.Trim(usage[1], "[]"), "...")
	if !slices.Contains([]string{"ID", "ID:PATH", "HOST", "GPU"}, argument) {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, given []string, begun string) ([]string, cobra.ShellCompDirective) {
		switch isCopy := argument == "ID:PATH"; {
		case isCopy && len(given) > 0:
			return nil, cobra.ShellCompDirectiveDefault
		case isCopy:
			return completions(cmd, term, argument, given, begun), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		case len(given) > 0 && !repeats:
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completions(cmd, term, argument, given, begun), cobra.ShellCompDirectiveNoFileComp
	}
}

// completions stays silent on any error, which the command itself will report.
func completions(cmd *cobra.Command, term *cmdutil.Terminal, argument string, given []string, begun string) []string {
	c, err := term.ServerClient(cmd)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()

	var found []string
	for word, description := range candidates(ctx, c, cmd.Name(), argument, begun) {
		if begun != "" && begun[0] != '/' {
			word = strings.TrimPrefix(word, "/") // a job's id may be typed without it
		}
		if strings.HasPrefix(word, begun) && plainWord.MatchString(word) && !slices.Contains(given, word) {
			found = append(found, cobra.CompletionWithDesc(word, cmdutil.Printable(description)))
		}
	}
	slices.Sort(found)
	return found
}

// candidates returns the words that a command's argument may be, each with a description.
func candidates(ctx context.Context, c *client.Client, command, argument, begun string) map[string]string {
	words := map[string]string{}
	if after, isJob := strings.CutPrefix(argument, "ID"); isJob {
		session, _ := c.Session(ctx)
		list, _ := c.JobPage(ctx, client.JobFilter{Text: strings.TrimSuffix(begun, ":"), Limit: client.AllJobs})
		for _, job := range list.Jobs {
			if !slices.Contains([]string{"kill", "defer", "undefer", "update"}, command) || !job.State.Ended() {
				word := job.ID + strings.TrimSuffix(after, "PATH")
				if short, own := strings.CutPrefix(word, session.Namespace+"/"); own && !strings.HasPrefix(word, "/"+strings.TrimPrefix(begun, "/")) {
					word = "/" + short // a user may leave out their namespace
				}
				words[word] = follow.StateWord(job.State, job.Starting)
			}
		}
		return words
	}
	list, _ := c.GPUs(ctx)
	for _, agent := range list.Agents {
		if argument == "HOST" {
			words[agent.Host] = "agent"
			continue
		}
		for _, gpu := range agent.GPUs {
			if strings.Trim(gpu.ID, "0123456789") == "" {
				gpu.ID = agent.Host + "/" + gpu.ID
			}
			words[gpu.ID] = string(gpu.Health)
		}
	}
	return words
}
