package app

import (
	"path/filepath"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/policy"
)

// fullPolicy completes the operator's policy with what the framework knows of itself.
func (c Config) fullPolicy(outputRoot string) policy.Policy {
	p := c.Policy
	p.OwnVolumes, p.OwnParameters, p.OutputRoot, p.Private = c.Jobs.Volumes, c.Jobs.Parameters, outputRoot, nil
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
