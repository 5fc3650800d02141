package config

import (
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

const (
	shareExample = `{"gpus": 8, "priority": 0, "timeout": "48h"}`
	teamExample  = `{"members": ["ada", "bo"], "gpus": 16}`
	unlimited    = "unlimited"
)

var (
	weightRange   = doc.Range{Min: 0.001, Max: 1000, Fix: "give the user's share against that of others, whose weight is 1, such as 2"}
	gpusRange     = doc.Range{Max: 1e6, Fix: `give the most GPUs to have at once, such as 8, or "unlimited"`}
	priorityRange = doc.Range{Min: job.MinPriority, Max: job.MaxPriority, Fix: `give the highest priority that a job may ask for, such as 0, or "unlimited"`}
	runTimeRange  = doc.Range{Max: 366 * 24 * 60 * 60, Fix: `give the longest that a job may run, such as "48h", or "unlimited"`}

	shareHints = doc.Hints{"maxgpus": "gpus", "quota": "gpus", "maxpriority": "priority", "runtime": "timeout", "share": "weight", "users": "members"}
)

func readSharing(v doc.Value) (all sharing.Config) {
	top, _ := v.Fields(`{"default": `+shareExample+`}`, doc.Hints{"defaults": "default", "groups": "teams"})
	defer top.Close()
	all.Default = readShare(top.Get("default"), sharing.Share{})
	for _, user := range top.Get("users").Members(`{"ada": ` + shareExample + `}`) {
		if all.Users == nil {
			all.Users = map[string]sharing.Share{}
		}
		all.Users[user.Key()] = readShare(user, all.Default)
	}
	for _, entry := range top.Get("teams").Members(`{"vision": ` + teamExample + `}`) {
		fields, _ := entry.Fields(teamExample, shareHints)
		team := sharing.Team{Name: entry.Key(), Members: commaList(fields.Get("members")), Limits: readLimits(fields, sharing.Limits{})}
		if fields.Close(); len(team.Members) == 0 {
			entry.Refuse("the team has no members", "name its users, like "+teamExample)
		}
		all.Teams = append(all.Teams, team)
	}
	return all
}

// readShare takes from base whatever v does not give.
func readShare(v doc.Value, base sharing.Share) sharing.Share {
	fields, _ := v.Fields(shareExample, shareHints)
	defer fields.Close()
	return sharing.Share{Weight: fields.Get("weight").Float(base.Weight, weightRange), Limits: readLimits(fields, base.Limits)}
}

func readLimits(fields *doc.Fields, base sharing.Limits) sharing.Limits {
	most := func(key string, base *int, allowed doc.Range) *int {
		switch v := fields.Get(key); {
		case !v.Given():
			return base
		case v.Is(unlimited):
			return nil
		default:
			return new(v.Int(0, allowed))
		}
	}
	limits := sharing.Limits{GPUs: most("gpus", base.GPUs, gpusRange), Priority: most("priority", base.Priority, priorityRange)}
	if timeout := fields.Get("timeout"); !timeout.Is(unlimited) {
		limits.TimeoutSeconds = timeout.Seconds(base.TimeoutSeconds, runTimeRange)
	}
	return limits
}
