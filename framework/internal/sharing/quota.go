package sharing

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Quota is what a user or a team may have, has and has had. It shares nothing with the accounts or the config.
type Quota struct {
	// Name is "" for the one user of a server that has no named users.
	Name string
	Team bool
	// Members are a team's, and Teams a user's.
	Members, Teams []string
	// Weight is 0 for a team, since only users have one.
	Weight float64
	Limits Limits
	Use    Use
	// PastGPUHours is the use so far, of which half is forgotten with each half-life. CPUsPerGPU
	// or MemPerGPU count as one GPU where that makes more. A team's is that of its present members.
	PastGPUHours float64
}

// Use is what the launched tasks ask for. Mem is in MiB.
type Use struct {
	GPUs      int
	CPUs, Mem float64
}

func (a Amount) use() Use { return Use{a.GPUs(), a.of[CPUs].Float(), a.of[Mem].Float()} }

func (l Limits) clone() Limits {
	return Limits{GPUs: clone(l.GPUs), CPUs: clone(l.CPUs), Mem: clone(l.Mem), Priority: clone(l.Priority), TimeoutSeconds: l.TimeoutSeconds}
}

func clone[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// QuotaOf returns that of a user who has used nothing.
func (c Config) QuotaOf(user string) Quota {
	share := c.shareOf(user)
	return Quota{Name: user, Teams: c.TeamsOf(user), Weight: cmp.Or(share.Weight, 1), Limits: share.clone()}
}

// Quotas lists the users whom the config names or who have live runs or past use, and then the teams, each by name.
func (a *Accounts) Quotas(now time.Time) (quotas []Quota) {
	names := slices.Collect(maps.Keys(a.config.Users))
	for _, team := range a.config.Teams {
		names = append(names, team.Members...)
	}
	for user, account := range a.users {
		if account.LiveRuns > 0 || account.pastUse(now) >= negligible {
			names = append(names, user)
		}
	}
	slices.Sort(names)

	pastOfTeam := map[string]float64{}
	for _, user := range slices.Compact(names) {
		quota := a.config.QuotaOf(user)
		if account := a.users[user]; account != nil {
			quota.Use, quota.PastGPUHours = account.Used.use(), account.pastUse(now)/time.Hour.Seconds()
		}
		for _, team := range quota.Teams {
			pastOfTeam[team] += quota.PastGPUHours
		}
		quotas = append(quotas, quota)
	}
	for _, team := range slices.SortedFunc(slices.Values(a.config.Teams), func(a, b Team) int { return cmp.Compare(a.Name, b.Name) }) {
		quotas = append(quotas, Quota{
			Name: team.Name, Team: true, Members: slices.Clone(team.Members), Limits: team.clone(),
			Use: a.teams[team.Name].Used.use(), PastGPUHours: pastOfTeam[team.Name],
		})
	}
	return quotas
}
