package submit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/tty"
)

// showDryRun shows what the files would launch.
func (s *submission) showDryRun(ctx context.Context) error {
	c, done, err := s.where.Connect(ctx, s.Terminal)
	if err != nil {
		return err
	}
	defer done()
	earlier := map[string]bool{} // each file comes after those that it depends on
	all := client.Preview{Launches: []client.Launch{}, Warnings: []string{}}
	for _, file := range s.files {
		if s.upload != nil {
			file.Options.Upload = "unsent"
		}
		for _, job := range file.Jobs {
			for _, id := range job.Dependencies {
				if earlier[id] && !slices.Contains(file.Options.After, id) {
					file.Options.After = append(file.Options.After, id)
				}
			}
		}
		for _, job := range file.Jobs {
			earlier[job.ID] = true
		}
		preview, err := c.Preview(ctx, file.Name, file.Data, file.Options)
		if err != nil {
			return cmdutil.FromServer(err)
		}
		s.Warn(preview.Warnings)
		all.Launches, all.Warnings = append(all.Launches, preview.Launches...), append(all.Warnings, preview.Warnings...)
	}
	err = s.Print(all, func(w io.Writer) {
		for _, launch := range all.Launches {
			printLaunch(w, launch)
		}
		fmt.Fprintln(w, "Nothing was submitted. Ids, GPUs and ports are examples, and HIDDEN stands for what may be secret.")
	})
	return cmp.Or(err, strictError(s.strict, s.uploadWarnings()+len(all.Warnings)))
}

func printLaunch(w io.Writer, launch client.Launch) {
	where := "on " + launch.Host
	switch {
	case launch.StandIn:
		where = "on a made-up agent, since no known one fits"
	case launch.Simulated:
		where += ", whose GPUs are simulated"
	}
	fmt.Fprintln(w, tty.Bold.On(w, cmdutil.Printable(fmt.Sprintf("%s %s:0, as it would start %s", launch.Job, launch.Role, where))))
	section := func(title, text string) {
		fmt.Fprintf(w, "\n%s\n", tty.Bold.On(w, title))
		for line := range strings.Lines(text) {
			fmt.Fprintln(w, "  "+cmdutil.Printable(strings.TrimSuffix(line, "\n")))
		}
	}
	section("Mesos gets this task:", outline(launch.TaskInfo))
	section("Its data tells the executor:", outline(launch.Executor))
	if len(launch.Docker) > 0 {
		section("The agent runs this, with more variables of its own:", commandLines(launch.Docker))
	}
	fmt.Fprintln(w)
}

// outline returns JSON as YAML, with each item of a list on one line.
func outline(data json.RawMessage) string {
	var value any
	var root yaml.Node
	if json.Unmarshal(data, &value) != nil || root.Encode(tidy(value)) != nil {
		return string(data)
	}
	var fold func(*yaml.Node)
	fold = func(node *yaml.Node) {
		for _, child := range node.Content {
			if fold(child); node.Kind == yaml.SequenceNode && child.Kind == yaml.MappingNode {
				child.Style = yaml.FlowStyle
			}
		}
	}
	fold(&root)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if encoder.Encode(&root) != nil {
		return string(data)
	}
	return text.String()
}

// tidy drops the nulls of decoded JSON, and keeps large whole numbers from being written with an exponent.
func tidy(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, member := range v {
			if v[key] = tidy(member); member == nil {
				delete(v, key)
			}
		}
	case []any:
		for i := range v {
			v[i] = tidy(v[i])
		}
	case float64:
		if v == float64(int64(v)) {
			return int64(v)
		}
	}
	return value
}

// commandLines writes a command as for a shell, with a line for each option.
func commandLines(command []string) string {
	var text strings.Builder
	for i, word := range command {
		switch {
		case i > 1 && (strings.HasPrefix(word, "-") || strings.HasPrefix(command[i-1], "--") && strings.Contains(command[i-1], "=")):
			text.WriteString(" \\\n  ")
		case i > 0:
			text.WriteString(" ")
		}
		text.WriteString(shellWord(word))
	}
	return text.String()
}

var needsNoQuotes = regexp.MustCompile(`^[\w./:=,@+-]+$`)

func shellWord(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
