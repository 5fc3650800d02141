package control

import (
	"fmt"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// checkLaunch says what the reader of a job file cannot, since it knows neither the output root nor the upload.
func (c *Control) checkLaunch(spec *job.Spec) (warnings []string, err error) {
	length := len("TFMESOS_INPUT_DIRS")
	for _, id := range spec.Dependencies {
		length += len(":") + len(c.config.Outputs.Root()) + len(id) + len(".20060102-150405.0123456789ab")
	}
	if length > job.MaxWordLength {
		return nil, refusal.Unsuitable.Because("job %s: the output folders of its %d dependencies would make TFMESOS_INPUT_DIRS %d bytes long, "+
			"and Linux passes a program 128 KiB in one variable; make jobs that are alike one sweep, which is one dependency", spec.ID, len(spec.Dependencies), length)
	}
	hasWorkDir := func(role job.Role) bool {
		return role.Container != nil && slices.ContainsFunc(role.Container.Parameters, func(p job.Parameter) bool { return p.Key == "workdir" })
	}
	if spec.Upload != "" && slices.ContainsFunc(spec.Roles, hasWorkDir) {
		warnings = append(warnings, fmt.Sprintf("job %s: Docker's --workdir is ignored, since the command starts in the upload", spec.ID))
	}
	return warnings, nil
}
