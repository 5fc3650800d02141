package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
)

// completionPatience keeps a server that is away from freezing the shell.
const completionPatience = 2 * time.Second

// plainWord matches what is safe to hand to a shell's completion, which may evaluate it.
var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// A completer returns the words that an argument may be, each with a description.
type completer func(cmd *cobra.Command, c *client.Client) (map[string]string, error)

// addCompletion adds the command that prints each shell's script.
func addCompletion(root *cobra.Command) {
	completeArguments(root)
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print a shell's script for completing commands, flags and job ids"
	completion.Example = "  tfmesos completion bash > ~/.local/share/bash-completion/completions/tfmesos"
	for _, shell := range completion.Commands() {
		shell.Example = "  tfmesos completion " + shell.Name() + " > tfmesos." + shell.Name()
	}
}

// completeArguments has each command complete what its usage line names as its first argument.
func completeArguments(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		completeArguments(sub)
	}
	usage := strings.Fields(cmd.Use)
	if len(usage) < 2 || cmd.ValidArgsFunction != nil || cmd.Flag("server") == nil {
		return
	}
	argument, repeats := strings.CutSuffix(strings.Trim(usage[1], "[]"), "...")
	complete := map[string]completer{"ID": jobWords, "ID:PATH": sandboxWords, "HOST": hostWords, "GPU": gpuWords}[argument]
	if complete == nil {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, given []string, begun string) ([]string, cobra.ShellCompDirective) {
		switch isCopy := argument == "ID:PATH"; {
		case isCopy && len(given) > 0:
			return nil, cobra.ShellCompDirectiveDefault
		case isCopy:
			return completions(cmd, complete, given, begun), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		case len(given) > 0 && !repeats:
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completions(cmd, complete, given, begun), cobra.ShellCompDirectiveNoFileComp
	}
}

// completions stays silent on any error, which the command itself will report.
func completions(cmd *cobra.Command, complete completer, given []string, begun string) []string {
	c, err := (&serverFlag{cmd: cmd, url: cmd.Flag("server").Value.String()}).client()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
	defer cancel()
	cmd.SetContext(ctx)
	words, _ := complete(cmd, c)

	var found []string
	for word, description := range words {
		if begun != "" && begun[0] != '/' {
			word = strings.TrimPrefix(word, "/") // a job's id may be typed without it
		}
		if strings.HasPrefix(word, begun) && plainWord.MatchString(word) && !slices.Contains(given, word) {
			found = append(found, cobra.CompletionWithDesc(word, printable(description)))
		}
	}
	slices.Sort(found)
	return found
}

func jobWords(cmd *cobra.Command, c *client.Client) (map[string]string, error) {
	list, err := c.Jobs(cmd.Context())
	words := map[string]string{}
	for _, job := range list.Jobs {
		if cmd.Name() != "kill" || !job.State.Ended() {
			words[job.ID] = string(job.State)
		}
	}
	return words, err
}

func sandboxWords(cmd *cobra.Command, c *client.Client) (map[string]string, error) {
	jobs, err := jobWords(cmd, c)
	words := map[string]string{}
	for id, state := range jobs {
		words[id+":"] = state
	}
	return words, err
}

func hostWords(cmd *cobra.Command, c *client.Client) (map[string]string, error) {
	list, err := c.GPUs(cmd.Context())
	words := map[string]string{}
	for _, agent := range list.Agents {
		words[agent.Host] = "agent"
	}
	return words, err
}

func gpuWords(cmd *cobra.Command, c *client.Client) (map[string]string, error) {
	list, err := c.GPUs(cmd.Context())
	words := map[string]string{}
	for _, agent := range list.Agents {
		for _, gpu := range agent.GPUs {
			if strings.Trim(gpu.ID, "0123456789") == "" {
				gpu.ID = agent.Host + "/" + gpu.ID
			}
			words[gpu.ID] = string(gpu.Health)
		}
	}
	return words, err
}
