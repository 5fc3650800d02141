package mesos

import (
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/master"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// lists has the master say who has framework "f".
func (m *fakeMaster) lists(holder string, connected bool) *fakeMaster {
	info := NewClient(Config{Holder: holder}).frameworkInfo("f")
	m.operator.Store(&master.Response{GetFrameworks: &master.Response_GetFrameworks{
		Frameworks: []master.Response_GetFrameworks_Framework{{FrameworkInfo: *info, Connected: connected}},
	}})
	return m
}

func TestAnIDInUseIsNotTakenUnasked(t *testing.T) {
	start := func(m *fakeMaster, takeOver bool) running {
		return runWith(t, "f", Config{Masters: []string{m.URL}, Holder: "here:/data", TakeOver: takeOver})
	}
	inUse := healthyMaster(t).lists("there:/data", true)
	err := <-start(inUse, false).ended
	require.ErrorContains(t, err, "another scheduler (there:/data) is connected as framework f")
	assert.NotErrorIs(t, err, ErrSuperseded)
	assert.Empty(t, inUse.calls, "it never subscribed")

	for name, c := range map[string]running{
		"the other has stopped":          start(healthyMaster(t).lists("there:/data", false), false),
		"the master has missed my crash": start(healthyMaster(t).lists("here:/data", true), false),
		"the master does not tell":       start(healthyMaster(t), false),
	} {
		assert.Equal(t, msg.Subscribed{FrameworkID: "f"}, <-c.events, name)
	}

	c := start(inUse, true)
	require.Equal(t, msg.Subscribed{FrameworkID: "f"}, <-c.events)
	c.Send([]msg.Call{msg.Suppress{}}) // which breaks the subscription
	assert.ErrorIs(t, <-c.ended, ErrSuperseded, "it takes over only once")
}

func TestAnEvictionUnderMyOwnNameIsForgivenOnce(t *testing.T) {
	for holder, subscriptions := range map[string]int{"here:/data": 2, "there:/data": 1} {
		m := newFakeMaster(t, func(string) []api.Event { return append(subscribed("f", 3600), refused("Framework failed over")...) })
		err := <-runWith(t, "f", Config{Masters: []string{m.lists(holder, false).URL}, Holder: "here:/data"}).ended
		require.ErrorIs(t, err, ErrSuperseded)
		assert.ErrorContains(t, err, holder)
		assert.Len(t, m.calls, subscriptions)
	}
}
