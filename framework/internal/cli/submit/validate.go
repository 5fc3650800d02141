package submit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/jobfile"
	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/policy"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

// validation is what validate prints as JSON.
type validation struct {
	Jobs     []validJob `json:"jobs"`
	Warnings []string   `json:"warnings"`
}

type validJob struct {
	ID           string      `json:"id"`
	Roles        []validRole `json:"roles"`
	Dependencies []string    `json:"dependencies,omitempty"`
	After        string      `json:"after,omitempty"`
	Pair         []string    `json:"pair,omitempty"`
	Experiments  []validSet  `json:"experiments,omitempty"`
	MaxParallel  int         `json:"maxParallel,omitempty"`
	// names are the sweep's parameters.
	names []string
}

// validSet is an object in JSON, with its parameters in their order.
type validSet []job.Param

func (e validSet) MarshalJSON() ([]byte, error) {
	members := make([]string, len(e))
	for i, param := range e {
		name, _ := json.Marshal(param.Name) // a string always encodes
		value, _ := json.Marshal(param.Value)
		members[i] = string(name) + ":" + string(value)
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

type validRole struct {
	Name      string            `json:"name"`
	Instances int               `json:"instances"`
	CPUs      float64           `json:"cpus"`
	Mem       float64           `json:"mem"`
	Disk      float64           `json:"disk"`
	GPUs      int               `json:"gpus"`
	Image     string            `json:"image"`
	Cmd       string            `json:"cmd"`
	Args      []string          `json:"args"`
	Env       map[string]string `json:"env"`
	// Container is as it will be run, with the config file's settings and the defaults.
	Container *job.Container `json:"container,omitempty"`
	// Ports are those that a task takes on its host. A Network's published mappings lead from them, in order.
	Ports        []job.Port        `json:"ports,omitempty"`
	Network      *job.Network      `json:"network,omitempty"`
	HealthChecks []job.HealthCheck `json:"healthChecks,omitempty"`
}

func validateCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "validate FILE...",
		Short:   "Read job files as submit would, and run nothing",
		Example: "  tfmesos validate job.json\n  tfmesos validate --strict jobs/a.json jobs/b.json\n  tfmesos validate --config cluster.json --image nvcr.io/nvidia/tensorflow:25.02-tf2-py3 job.json",
		Args:    cmdutil.Needs("one or more job files", -1),
	}
	strict := cmd.Flags().Bool("strict", false, strictUsage)
	jobfile.AddOverrideFlags(cmd)
	jobfile.AddSweepFlags(cmd)
	cmd.Flags().String("image", "", imageUsage)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		files, err := jobfile.ReadAll(cmd, term, paths, false)
		if err != nil {
			return err
		}
		config, err := term.ConfigFile()
		if err != nil {
			return err
		}
		result, rules := summarize(files), config.Policy
		rules.OwnVolumes, rules.OwnParameters = config.Jobs.Volumes, config.Jobs.Parameters
		result.Warnings = append(result.Warnings, policyWarnings(files, rules)...)
		term.Warn(result.Warnings)
		return cmp.Or(term.Print(result, result.print), strictError(*strict, len(result.Warnings)))
	}
	return cmd
}

// policyWarnings only warns, since a server's policy may differ from the config file's.
func policyWarnings(files []jobfile.File, rules policy.Policy) (warnings []string) {
	for _, file := range files {
		for i := 0; i < len(file.Jobs) && len(warnings) < diag.MaxWarnings; i++ {
			if err := rules.Check(&file.Jobs[i], policy.Subject{Admin: true}); err != nil {
				for line := range strings.Lines(err.Error()) {
					warnings = append(warnings, file.Name+": submit refuses this, unless the server's policy allows it: "+strings.TrimSpace(line))
				}
			}
		}
	}
	return warnings
}

func summarize(files []jobfile.File) validation {
	result := validation{Jobs: []validJob{}, Warnings: []string{}}
	for _, file := range files {
		result.Warnings = append(result.Warnings, file.Warnings...)
		for _, job := range file.Jobs {
			valid := validJob{ID: job.ID, Dependencies: job.WrittenDependencies(), Pair: job.Pair}
			if job.AfterAny {
				valid.After = "any"
			}
			if job.Sweep != nil {
				valid.MaxParallel, valid.names = job.Sweep.MaxParallel, sweep.Plan{job.Sweep.Sets}.Names()
				for _, set := range job.Sweep.Sets {
					valid.Experiments = append(valid.Experiments, set)
				}
			}
			for _, r := range job.Roles {
				role := validRole{
					Name: r.Name, Instances: r.Instances, CPUs: r.CPUs, Mem: r.Mem, Disk: r.Disk, GPUs: r.GPUs,
					Image: r.Image(), Cmd: r.Cmd, Args: append([]string{}, r.Args...), Env: map[string]string{},
					Container: r.Container, Ports: r.Ports, Network: r.Network, HealthChecks: r.HealthChecks,
				}
				maps.Copy(role.Env, r.Env)
				valid.Roles = append(valid.Roles, role)
			}
			result.Jobs = append(result.Jobs, valid)
		}
	}
	return result
}

func (v validation) print(w io.Writer) {
	table := cmdutil.Table{{"JOB", "ROLE", "INSTANCES", "GPUS", "CPUS", "MEM", "IMAGE"}}
	for _, job := range v.Jobs {
		for _, r := range job.Roles {
			table.Row(job.ID, r.Name, fmt.Sprint(r.Instances), fmt.Sprint(r.GPUs), number(r.CPUs), number(r.Mem), cmp.Or(r.Image, "-"))
		}
	}
	table.Print(w)
	for _, job := range v.Jobs {
		if len(job.Experiments) > 0 {
			fmt.Fprintln(w, cmdutil.Printable(job.ID+" has "+job.describeSweep()))
		}
		waitsFor := strings.Join(job.Dependencies, ", ")
		if len(job.Pair) > 0 {
			waitsFor += " (paired by whichever they share of " + strings.Join(job.Pair, ", ") + ")"
		}
		if waitsFor != "" && job.After != "" {
			fmt.Fprintf(w, "%s waits for %s to end, in success or not\n", job.ID, waitsFor)
		} else if waitsFor != "" {
			fmt.Fprintf(w, "%s waits for %s\n", job.ID, waitsFor)
		}
	}
}

func (j validJob) describeSweep() string {
	text := cmdutil.Counted(len(j.Experiments), "experiment") + " over " + strings.Join(j.names, ", ")
	if j.MaxParallel > 0 {
		text += fmt.Sprintf("; at most %d at once", j.MaxParallel)
	}
	return text
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
