package app

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/internal/folder"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/policy"
)

// Fit adapts a job to the cluster, with a warning for each change, or refuses it.
func (a *App) Fit(spec *job.Spec) (warnings []string, err error) {
	warnings = dropForeignRoles(spec, a.config.Roles)
	if a.embedded == nil {
		if a.config.copiesOutputs() && spec.Gang && spec.TaskCount() > 1 {
			warnings = append(warnings, fmt.Sprintf("the tasks of job %s do not see one another's files while they run, as a checkpoint "+
				"that they write together would need; for that, give the scheduler an --output-root that the agents share", spec.ID))
		}
		return append(warnings, a.config.warnOfClosedOutput(spec)...), nil
	}
	for i := range spec.Roles {
		warning, err := a.embedded.admit(&spec.Roles[i])
		if err != nil {
			return nil, fmt.Errorf("job %s %w", spec.ID, err)
		}
		if text := fmt.Sprintf("job %s %s", spec.ID, warning); warning != "" && !slices.Contains(warnings, text) {
			warnings = append(warnings, text)
		}
	}
	if a.config.Transient {
		return warnings, a.everFits(spec)
	}
	return warnings, nil
}

// dropForeignRoles keeps a job from waiting for ever for resources that this scheduler is never offered.
func dropForeignRoles(spec *job.Spec, own []string) (warnings []string) {
	for i := range spec.Roles {
		role := &spec.Roles[i]
		foreign := role.DropForeignRoles(own)
		text := fmt.Sprintf("job %s: acceptedResourceRoles %q ignored, since the scheduler was not started with such a --role; the job uses resources of %q",
			spec.ID, foreign, role.ResourceRoles)
		if len(foreign) > 0 && !slices.Contains(warnings, text) {
			warnings = append(warnings, text)
		}
	}
	return warnings
}

// everFits refuses what would wait for ever, since a submit's own cluster cannot grow.
func (a *App) everFits(spec *job.Spec) error {
	why, err := a.control.WhyNever(spec)
	if why != "" {
		return fmt.Errorf("job %s can never run on this embedded cluster. %s Change the job, join a cluster with --master, "+
			"or size this one with --agents, --simulate-gpus, --agent-cpus and --agent-mem", spec.ID, why)
	}
	return err
}

// fullPolicy completes the operator's policy with what the framework knows of itself.
func (c Config) fullPolicy(outputRoot string) policy.Policy {
	p := c.Policy
	p.OwnVolumes, p.OwnParameters, p.OutputRoot, p.Private = c.Jobs.Volumes, c.Jobs.Parameters, outputRoot, nil
	p.NeedsNames, p.NoContainers = len(c.Masters) > 0, c.Embedded.Containerizer == ContainerizerProcess
	if len(c.Masters) == 0 && os.Geteuid() != 0 {
		p.OnlyUID = strconv.Itoa(os.Geteuid())
	} else if cluster, err := filepath.Abs(filepath.Join(c.DataDir, "cluster")); len(c.Masters) == 0 && err == nil {
		p.ClosedTo = func(uid string) string {
			return cmp.Or(folder.ClosedTo(uid, cluster), folder.ClosedTo(uid, outputRoot))
		}
	}
	for _, path := range slices.Concat(c.Policy.Private, []string{c.DataDir, string(c.Secrets)}) {
		absolute, err := filepath.Abs(path)
		if path == "" || err != nil {
			continue
		}
		p.Private = append(p.Private, absolute)
		if target, err := filepath.EvalSymlinks(absolute); err == nil && target != absolute {
			p.Private = append(p.Private, target)
		}
	}
	return p
}
