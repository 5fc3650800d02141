package view

import (
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
)

// MatchJobs removes the jobs that the filter leaves out. Sender is the user whose jobs are Mine.
func MatchJobs(jobs []*Job, filter client.JobFilter, sender string) []*Job {
	text, states := strings.ToLower(filter.Text), strings.Split(string(filter.State), ",")
	return slices.DeleteFunc(jobs, func(j *Job) bool {
		r := j.row()
		inState := filter.State == "" || slices.ContainsFunc(states, func(state string) bool { return r.InState(client.JobState(state)) })
		named := (filter.ID == "" || filter.ID == r.ID) && (filter.Group == "" || strings.HasPrefix(r.ID, filter.Group+"/")) && contains(text, r.ID, r.Owner)
		owned := (filter.Owner == "" || filter.Owner == r.Owner) && (!filter.Mine || sender == r.Owner)
		return !inState || !named || !owned || !hasLabels(j.Spec().Labels, filter.Labels)
	})
}

// hasLabels takes each wanted label as KEY=VALUE, or as KEY for any value.
func hasLabels(labels map[string]string, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(label string) bool {
		key, want, withValue := strings.Cut(label, "=")
		value, has := labels[key]
		return !has || withValue && value != want
	})
}
