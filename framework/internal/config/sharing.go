package config

import (
	"time"

	"github.com/docker/go-units"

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
	cpusRange     = doc.Range{Max: 1e8, Fix: `give the most CPUs to have at once, such as 64 or 0.5, or "unlimited"`}
	memRange      = doc.Range{Max: 1 << 40, Fix: `give the most memory to have at once, in MiB or like "512GiB", or "unlimited"`}
	priorityRange = doc.Range{Min: job.MinPriority, Max: job.MaxPriority, Fix: `give the highest priority that a job may ask for, such as 0, or "unlimited"`}
	runTimeRange  = doc.Range{Max: job.MaxTimeoutSeconds, Fix: `give the longest that a job may run, such as "48h", or "unlimited"`}

	shareHints = doc.Hints{
		"maxgpus": "gpus", "quota": "gpus", "maxcpus": "cpus", "cores": "cpus", "maxmem": "mem", "memory": "mem", "ram": "mem",
		"maxpriority": "priority", "runtime": "timeout", "share": "weight", "users": "members",
	}
)

func readSharing(v doc.Value) (all sharing.Config) {
	top, _ := v.Fields(`{"default": `+shareExample+`}`, doc.Hints{"defaults": "default", "groups": "teams", "decay": "halfLife", "prioritydecayhalflife": "halfLife"})
	defer top.Close()
	all.Default, all.HalfLife = readShare(top.Get("default"), sharing.Share{}), readHalfLife(top.Get("halfLife"))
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
	limits := sharing.Limits{
		GPUs:     readLimit(fields.Get("gpus"), base.GPUs, gpusRange, doc.Value.Int),
		CPUs:     readLimit(fields.Get("cpus"), base.CPUs, cpusRange, doc.Value.Float),
		Mem:      readLimit(fields.Get("mem"), base.Mem, memRange, readMiB),
		Priority: readLimit(fields.Get("priority"), base.Priority, priorityRange, doc.Value.Int),
	}
	if timeout := fields.Get("timeout"); !timeout.Is(unlimited) {
		limits.TimeoutSeconds = timeout.Seconds(base.TimeoutSeconds, runTimeRange)
	}
	return limits
}

// readLimit returns base if v is not given, and nil for no limit.
func readLimit[T int | float64](v doc.Value, base *T, allowed doc.Range, read func(doc.Value, T, doc.Range) T) *T {
	switch {
	case !v.Given():
		return base
	case v.Is(unlimited):
		return nil
	}
	return new(read(v, 0, allowed))
}

// readMiB takes a number of them, or a size with its unit. As for Docker, GB means GiB.
func readMiB(v doc.Value, fallback float64, allowed doc.Range) float64 {
	if _, isNumber := v.AsNumber(); isNumber || v.Kind() != doc.String {
		return v.Float(fallback, allowed)
	}
	bytes, err := units.RAMInBytes(text(v))
	if mib := float64(bytes) / units.MiB; err == nil && mib >= 1 && mib <= allowed.Max {
		return mib
	}
	v.Refuse(v.Describe()+" is not a usable size", allowed.Fix)
	return fallback
}

// readHalfLife takes 0 to mean for ever, as keepFor and Slurm do.
func readHalfLife(v doc.Value) time.Duration {
	if v.Empty() {
		return 0
	}
	halfLife, ok := ParseAge(text(v))
	if !ok {
		v.Refuse(v.Describe()+" is not a usable duration", `give the time after which past use counts half, such as "7d" or "12h", or 0 to count it for ever`)
	} else if halfLife == 0 {
		return sharing.NoDecay
	}
	return halfLife
}
