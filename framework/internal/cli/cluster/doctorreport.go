package cluster

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/follow"
	"github.com/tfmesos/tfmesos/framework/internal/doctor"
	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func printDiagnosis(w io.Writer, d *doctor.Diagnosis) {
	table := cmdutil.Table{{"CHECK", "RESULT", "DETAIL"}}
	for _, f := range d.Checks {
		table.Row(f.Check, string(f.Result), f.Detail)
	}
	table.Print(w)
	if len(d.Agents) > 0 {
		printAgents(w, d.Agents)
	}
	if len(d.GPUs) > 0 {
		printGPUTests(w, d.GPUs)
	}
	fmt.Fprintf(w, "\n%s\n", summary(d))
}

func printAgents(w io.Writer, agents []doctor.Agent) {
	fmt.Fprintln(w)
	table := cmdutil.Table{{"AGENT", "RESULT", "EXECUTOR", "GPUS", "DRIVER", "RUNTIME", "DOCKER", "CONTAINER"}}
	var notes remarks
	for _, a := range agents {
		executor := "-"
		if slices.Contains(tfmesospb.PackagedExecutors(), a.Executor) {
			executor = "installed"
		} else if a.Fetched {
			executor = "fetched"
		}
		table.Row(a.Host, string(a.Result), executor, gpu.MarkSimulated(fmt.Sprint(a.GPUs), a.Simulated),
			cmp.Or(a.Driver, "-"), cmp.Or(a.Runtime, "-"), cmp.Or(a.Docker, "-"), cmp.Or(string(a.Container), "-"))
		for _, f := range a.Findings {
			notes.add(a.Host, f.Detail, f.Evidence)
		}
	}
	table.Print(w)
	notes.print(w)
}

var testNames = map[client.Test]string{
	client.TestAlone: "alone", client.TestJob: "device check", client.TestPair: "side by side", client.TestNoGPU: "CPU task",
}

func printGPUTests(w io.Writer, tests []doctor.GPU) {
	fmt.Fprintln(w)
	table := cmdutil.Table{{"HOST", "TEST", "GPU", "RESULT", "HEALTH", "SEEN"}}
	var notes remarks
	for _, g := range tests {
		name := gpu.MarkSimulated(cmp.Or(g.GPU, "any"), g.Simulated)
		if g.Test == client.TestNoGPU {
			name = "none"
		}
		table.Row(g.Host, testNames[g.Test], name, string(g.Result), cmp.Or(string(g.Health), "-"), follow.Seen(g.Report))
		if g.Reason != "" {
			notes.add(g.Host+" "+name, g.Reason, g.Evidence)
		}
	}
	table.Print(w)
	notes.print(w)
}

func summary(d *doctor.Diagnosis) string {
	var parts []string
	count := func(result doctor.Grade, noun, verb string) {
		if n := d.Count(result); n > 0 {
			parts = append(parts, cmdutil.Counted(n, noun)+verb)
		}
	}
	count(doctor.Failed, "check", " failed")
	count(doctor.Skipped, "check", " could not be made")
	count(doctor.Warning, "warning", "")
	switch {
	case len(parts) == 0:
		return "All is well."
	case d.OK:
		return "No check failed; " + strings.Join(parts, "; ") + "."
	}
	return strings.Join(parts, "; ") + "."
}

// remarks says each thing once, under all the subjects of which it is true.
type remarks []remark

type remark struct {
	subjects       []string
	text, evidence string
}

func (r *remarks) add(subject, text, evidence string) {
	i := slices.IndexFunc(*r, func(other remark) bool { return other.text == text })
	if i < 0 {
		i, *r = len(*r), append(*r, remark{text: text, evidence: evidence})
	}
	if !slices.Contains((*r)[i].subjects, subject) {
		(*r)[i].subjects = append((*r)[i].subjects, subject)
	}
}

func (r remarks) print(w io.Writer) {
	for _, one := range r {
		fmt.Fprintln(w)
		for _, subject := range one.subjects {
			fmt.Fprintln(w, cmdutil.Printable(subject)+":")
		}
		fmt.Fprintln(w, "  "+cmdutil.Printable(one.text))
		follow.PrintEvidence(w, one.evidence, one.text)
	}
}
