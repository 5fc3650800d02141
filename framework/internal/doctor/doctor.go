// Package doctor turns facts about a host and its cluster into findings, each with a grade and advice. It does no I/O.
package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
)

// Facts are what the doctor command has gathered.
type Facts struct {
	// Server is the server's URL. With none, the command is its own framework: on Masters, or else on the embedded cluster.
	Server  string
	Masters []string
	Host    Host
	// Probed is set if a job's device check was asked for.
	Probed bool
	// DefaultImage is set if that job's image is doctor's own choice, which a host need not be able to pull.
	DefaultImage bool

	// Connected is set once the scheduler has agreed to examine its agents, and Examined once it has done so.
	Connected, Examined bool
	// Tasks are the system tasks that examined the agents, and Agents are as those tasks left them.
	Tasks  []client.SystemTask
	Agents []client.Agent
	// Access says who can read each agent's sandboxes.
	Access []client.AgentAccess
	// Unreachable says why the server or the master is out of reach, if it is.
	Unreachable error
}

// Embedded reports whether the agents are this machine.
func (f Facts) Embedded() bool { return f.Server == "" && len(f.Masters) == 0 }

// Grade is the result of a check. Only a failure changes the command's exit code.
type Grade string

// The grades.
const (
	OK      Grade = "ok"
	Info    Grade = "info"
	Warning Grade = "warning"
	Failed  Grade = "failed"
	Skipped Grade = "skipped"
)

// Finding is the result of a check, and what to do about it.
type Finding struct {
	Check  string `json:"check"`
	Result Grade  `json:"result"`
	Detail string `json:"detail"`
	// Evidence is what the task or Mesos said.
	Evidence string `json:"evidence,omitempty"`
}

// Findings are in the order in which to show them.
type Findings []Finding

func (f *Findings) add(check string, result Grade, format string, args ...any) {
	*f = append(*f, Finding{Check: check, Result: result, Detail: fmt.Sprintf(format, args...)})
}

// worst returns the gravest result. Information is no graver than no finding.
func (f Findings) worst() Grade {
	for _, result := range []Grade{Failed, Skipped, Warning} {
		if slices.ContainsFunc(f, func(one Finding) bool { return one.Result == result }) {
			return result
		}
	}
	return OK
}

// Diagnosis is all that doctor found.
type Diagnosis struct {
	OK bool `json:"ok"`
	// Checks are about this host, the server and the master.
	Checks Findings `json:"checks"`
	Agents []Agent  `json:"agents"`
	// GPUs is empty unless an image or a job was checked, or the test was full.
	GPUs []GPU `json:"gpus"`
}

// Diagnose grades the facts.
func Diagnose(f Facts) *Diagnosis {
	d := &Diagnosis{Agents: []Agent{}, GPUs: []GPU{}}
	d.checkHost(f)
	d.checkConnection(f)
	if f.Examined {
		d.checkCluster(f)
	}
	d.OK = d.Count(Failed) == 0
	return d
}

func (d *Diagnosis) checkConnection(f Facts) {
	switch {
	case !f.Connected:
	case f.Server != "":
		d.Checks.add("server", OK, "%s", f.Server)
		d.Checks.add("master", OK, "the server is connected to it")
	case f.Embedded():
		d.Checks.add("master", OK, "the embedded cluster, since no server or master is named")
	default:
		d.Checks.add("master", OK, "%s", strings.Join(f.Masters, ", "))
	}
	switch err := f.Unreachable; {
	case err == nil:
	case f.Server != "" && !errors.As(err, new(*client.Error)): // the server gave no answer
		d.Checks.add("server", Failed, "%v", err)
	default:
		d.Checks.add("master", Failed, "%v", err)
	}
}

// Count returns how many checks had the result.
func (d *Diagnosis) Count(result Grade) int {
	findings := slices.Clone(d.Checks)
	for _, agent := range d.Agents {
		findings = append(findings, agent.Findings...)
	}
	for _, g := range d.GPUs {
		findings = append(findings, Finding{Result: g.Result})
	}
	return len(slices.DeleteFunc(findings, func(f Finding) bool { return f.Result != result }))
}
