package control

import (
	"cmp"
	"math"
	"slices"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// Quotas returns the limits and use of each team, and of each user who has limits of their own, has used the cluster lately, or is the sender.
func (c *Control) Quotas(who auth.Identity) (client.QuotaList, error) {
	config := c.Rules().Sharing
	quotas, err := ask(c, func(s *scheduler.Scheduler) ([]sharing.Quota, error) { return s.Quotas(c.config.Now()), nil })
	if !slices.ContainsFunc(quotas, func(q sharing.Quota) bool { return !q.Team && (q.Name == who.User || who.User == "") }) {
		quotas = append(quotas, config.QuotaOf(who.User))
	}
	list := client.QuotaList{Users: []client.Quota{}, Teams: []client.Quota{}, Default: showLimits(config.Default.Limits)}
	if config.HalfLife != sharing.NoDecay {
		list.HalfLifeSeconds = int(math.Ceil(cmp.Or(config.HalfLife, sharing.DefaultHalfLife).Seconds()))
	}
	for _, q := range quotas {
		shown := client.Quota{
			Name: q.Name, Members: q.Members, Teams: q.Teams, Weight: q.Weight,
			Limits: showLimits(q.Limits), Use: client.QuotaUse(q.Use), PastGPUHours: q.PastGPUHours,
		}
		if q.Team {
			list.Teams = append(list.Teams, shown)
		} else {
			list.Users = append(list.Users, shown)
		}
	}
	slices.SortFunc(list.Users, func(a, b client.Quota) int { return cmp.Compare(a.Name, b.Name) })
	return list, err
}

func showLimits(l sharing.Limits) client.Limits {
	return client.Limits{GPUs: l.GPUs, CPUs: l.CPUs, Mem: l.Mem, Priority: l.Priority, TimeoutSeconds: l.TimeoutSeconds}
}
