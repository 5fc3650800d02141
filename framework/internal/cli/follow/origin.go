package follow

import (
	"fmt"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// This file words what a run was made from.

// Origin returns a label and a text for each thing that a run was made from.
func Origin(origin client.Origin, upload string) (lines [][2]string) {
	for _, image := range origin.Images {
		if image.Digest != "" && image.Digest != image.Name {
			image.Name += ", which was " + image.Digest
		}
		lines = append(lines, [2]string{"image", image.Name})
	}
	if upload != "" {
		code := "upload " + ShortHash(upload)
		if git := origin.Git; git != nil && git.Dirty {
			code += ", from commit " + git.Commit + " with uncommitted changes"
		} else if git != nil {
			code += ", from commit " + git.Commit
		}
		lines = append(lines, [2]string{"code", code})
	}
	if origin.ResumedFrom != "" {
		lines = append(lines, [2]string{"resumed from", "run " + origin.ResumedFrom})
	} else if origin.RerunOf != "" {
		lines = append(lines, [2]string{"rerun of", "run " + origin.RerunOf})
	}
	return lines
}

// Input names the run of a dependency.
func Input(input client.Input) string {
	if input.Experiments > 0 {
		return fmt.Sprintf("%s, run %s, with %s", input.Job, input.Run, cmdutil.Counted(input.Experiments, "experiment"))
	}
	return input.Job + ", run " + input.Run
}

// Staleness says why a job is stale, or returns "" if it is not.
func Staleness(job client.Job) string {
	if len(job.Stale) == 0 {
		return ""
	}
	return "its input from " + strings.Join(job.Stale, " and ") + " is out of date"
}

// Code names an upload, for a table.
func Code(upload string, git *client.Git) string {
	switch {
	case git != nil && !git.Dirty:
		return "commit " + ShortHash(git.Commit)
	case git != nil:
		return fmt.Sprintf("commit %s (dirty), upload %s", ShortHash(git.Commit), ShortHash(upload))
	case upload != "":
		return "upload " + ShortHash(upload)
	}
	return "-"
}

// ShortHash cuts one to as much as Docker and Git show.
func ShortHash(hash string) string {
	hash = hash[strings.LastIndex(hash, ":")+1:]
	return hash[:min(len(hash), 12)]
}
