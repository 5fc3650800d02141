package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

func TestAConstraintHoldsWhileAServiceIsReplaced(t *testing.T) {
	unique, perRack := job.Constraint{Field: "hostname", Operator: job.Unique}, job.Constraint{Field: "rack", Operator: job.MaxPer, Value: "2"}
	racks := map[string]string{"x": "a", "y": "a", "z": "b"}
	for name, c := range map[string]struct {
		before, after []job.Constraint
		instances     int
		group         func(host string) string
		most          int
	}{
		"one on every host":     {[]job.Constraint{unique}, []job.Constraint{unique}, 3, func(host string) string { return host }, 1},
		"every rack is full":    {[]job.Constraint{perRack}, []job.Constraint{perRack}, 4, func(host string) string { return racks[host] }, 2},
		"the constraint is new": {nil, []job.Constraint{unique}, 3, func(host string) string { return host }, 1},
	} {
		h, live, stopping := newHarness(t), map[string]msg.Launch{}, map[string]bool{}
		take := func(calls []msg.Call) {
			for _, kill := range only[msg.Kill](calls) {
				stopping[kill.TaskID] = true
			}
		}
		for version, constraints := range [][]job.Constraint{c.before, c.after} {
			s := serviceSpec(fmt.Sprint("v", version), c.instances, 0)
			s.Roles[0].Constraints = constraints
			require.NoError(t, h.Apply(h.now, scheduler.Submit{Deployment: s.Roles[0].Cmd, Runs: []*job.Run{{ID: s.Roles[0].Cmd, Spec: s}}}))
			take(h.flush().Calls)
			for range 60 {
				var offers []*placement.Offer
				for _, host := range slices.Sorted(maps.Keys(racks)) {
					offers = append(offers, setOffer(host))
					offers[len(offers)-1].Agent.Attributes = map[string]string{"rack": racks[host]}
				}
				for _, launch := range h.offer(offers...) {
					beside := slices.DeleteFunc(slices.Collect(maps.Values(live)), func(other msg.Launch) bool { return c.group(other.Agent.ID) != c.group(launch.Agent.ID) })
					assert.True(t, constraints == nil || len(beside) < c.most, "%s: %s starts beside %d others", name, launch.TaskID, len(beside))
					live[launch.TaskID] = launch
					take(h.step(fromAgent(launch, job.TaskRunning)))
				}
				for _, id := range slices.Sorted(maps.Keys(live)) {
					if stopping[id] {
						take(h.step(fromAgent(live[id], job.TaskKilled)))
						delete(live, id)
					}
				}
				take(h.pass(time.Second))
			}
			assert.Len(t, live, c.instances, name)
			assert.Equal(t, job.Deployed, h.run("/web").Service.Deployment.State, name)
		}
	}
}
