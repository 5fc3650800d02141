package placement

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// constraint is a job.Constraint with its value parsed, and the places of the role's live tasks counted.
type constraint struct {
	job.Constraint
	pattern *regexp.Regexp
	limit   int
	// peers counts the live tasks by their agent's value of the field.
	peers map[string]int
}

func newConstraint(c job.Constraint, peers []map[string]string) *constraint {
	parsed := &constraint{Constraint: c, peers: map[string]int{}}
	for _, fields := range peers {
		if value, ok := fields[c.Field]; ok {
			parsed.peers[value]++
		}
	}
	switch c.Operator {
	case job.Like, job.Unlike:
		// The job file's reader has checked it; an invalid one would match nothing.
		parsed.pattern, _ = regexp.Compile(`^(?:` + c.Value + `)$`)
	case job.Unique:
		parsed.limit = 1
	case job.MaxPer, job.GroupBy:
		parsed.limit, _ = strconv.Atoi(c.Value)
	}
	return parsed
}

func (c *constraint) String() string {
	if c.Value == "" {
		return fmt.Sprintf("[%q, %q]", c.Field, c.Operator)
	}
	return fmt.Sprintf("[%q, %q, %q]", c.Field, c.Operator, c.Value)
}

func (a *Agent) field(name string) (string, bool) {
	switch name {
	case "hostname", "@hostname":
		return a.Hostname, true
	case "@region":
		return a.Region, a.Region != ""
	case "@zone":
		return a.Zone, a.Zone != ""
	}
	value, ok := a.Attributes[name]
	return value, ok
}

func (c *constraint) allows(agent *Agent) bool {
	value, ok := agent.field(c.Field)
	if !ok {
		return c.Operator == job.Unlike
	}
	switch c.Operator {
	case job.Unique, job.MaxPer:
		return c.peers[value] < c.limit
	case job.Like, job.Unlike:
		return c.pattern != nil && c.pattern.MatchString(value) == (c.Operator == job.Like)
	case job.Is:
		return sameValue(value, c.Value)
	case job.Cluster:
		if c.Value != "" {
			return sameValue(value, c.Value)
		}
		return len(c.peers) == 0 || c.peers[value] > 0
	case job.GroupBy:
		return c.balances(value)
	}
	return false
}

// caps reports whether the constraint limits how many tasks share a value.
func (c *constraint) caps() bool { return c.Operator == job.Unique || c.Operator == job.MaxPer }

// CountOthers has tasks of the job's other definitions, given by their agents, count against UNIQUE and MAX_PER.
// They do not count for CLUSTER and GROUP_BY, which must hold among the tasks that stay.
func (r *Request) CountOthers(others []*Agent) {
	for _, c := range r.constraints {
		for _, other := range others {
			if value, ok := other.field(c.Field); ok && c.caps() {
				c.peers[value]++
			}
		}
	}
}

// Excess returns the positions of those others that must go before a task may be placed on the agent. The first are spared first.
func (r *Request) Excess(agent *Agent, others []*Agent) (positions []int) {
	for i, other := range others {
		shared := slices.DeleteFunc(slices.Clone(r.constraints), func(c *constraint) bool {
			own, _ := agent.field(c.Field)
			value, ok := other.field(c.Field)
			return !c.caps() || !ok || value != own
		})
		if r.CountOthers([]*Agent{other}); slices.ContainsFunc(shared, func(c *constraint) bool { return !c.allows(agent) }) {
			positions = append(positions, i)
		}
	}
	return positions
}

// OnePerHost keeps the role's tasks off these hosts, and off one another's.
func (r *Request) OnePerHost(taken []string) {
	c := newConstraint(job.Constraint{Field: "hostname", Operator: job.Unique}, nil)
	for _, host := range taken {
		c.peers[host]++
	}
	r.constraints = append(r.constraints, c)
}

// Matches reports whether the agent meets constraints that do not depend on other tasks.
func (a *Agent) Matches(constraints []job.Constraint) bool {
	return !slices.ContainsFunc(constraints, func(c job.Constraint) bool { return !newConstraint(c, nil).allows(a) })
}

// balances allows a new group, or one of the smallest once there are enough groups.
func (c *constraint) balances(value string) bool {
	if c.peers[value] == 0 {
		return true
	}
	for _, size := range c.peers {
		if size < c.peers[value] {
			return false
		}
	}
	return len(c.peers) >= c.limit
}

// sameValue compares numbers to Mesos's three decimals, and all else as text.
func sameValue(a, b string) bool {
	if a == b {
		return true
	}
	if !number.MatchString(a) || !number.MatchString(b) {
		return false
	}
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return errX == nil && errY == nil && ToMilli(x) == ToMilli(y)
}

var number = regexp.MustCompile(`^-?[0-9]{1,15}(\.[0-9]+)?$`)
