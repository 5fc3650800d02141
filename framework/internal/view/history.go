package view

import (
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
)

// Run returns the submission as an item of its job's history.
func (j *Job) Run(reasons Reasons, inFull bool) client.Run {
	row := j.Row(reasons)
	run := client.Run{
		Run: j.ID, State: row.State, Starting: row.Starting, Reason: row.Reason, Owner: row.Owner, OutputDir: j.OutputDir(),
		SubmittedAt: row.SubmittedAt, StartedAt: row.StartedAt, EndedAt: row.EndedAt, Experiments: row.Experiments,
	}
	if run.Upload, run.Inputs, run.Origin = j.origin(inFull); row.Experiments == 0 {
		run.Metrics = j.Show(reasons, false).Metrics
	}
	return run
}

// origin returns what the submission was made from, or of a sweep, its newest experiment. Only those who may read its results learn of its code.
func (j *Job) origin(inFull bool) (upload string, inputs []client.Input, origin client.Origin) {
	newest, first := j.totals().newest, j.Runs[0]
	spec := &newest.Spec
	for i, input := range newest.After[:min(len(newest.After), len(spec.Dependencies))] {
		inputs = append(inputs, client.Input{Job: spec.Dependencies[i], Run: input.Run, Experiments: input.Experiments})
	}
	if origin.RerunOf, origin.Images = first.RerunOf, j.images(); first.Resume != nil {
		origin.ResumedFrom = first.Resume.Run
	}
	if inFull {
		upload, origin.Git = spec.Upload, (*client.Git)(spec.Git)
	}
	return upload, inputs, origin
}

func (j *Job) images() []client.Image {
	images := slices.Clone(j.totals().images)
	for _, role := range j.Spec().Roles {
		if name := role.Image(); name != "" && !slices.ContainsFunc(images, func(image client.Image) bool { return image.Name == name }) {
			images = append(images, client.Image{Name: name})
		}
	}
	return images
}
