package sharing_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

func TestAJobBeyondItsOwnersLimitsIsRefused(t *testing.T) {
	config := sharing.Config{
		Default: sharing.Share{Limits: sharing.Limits{GPUs: new(4), Priority: new(0), TimeoutSeconds: 7200}},
		Teams:   []sharing.Team{{Name: "vision", Members: []string{"a"}, Limits: sharing.Limits{TimeoutSeconds: 3600}}},
	}
	six := []job.Role{{GPUs: 1, Instances: 6}}
	for want, spec := range map[string]job.Spec{
		"is 6, and the server allows user a at most 4":                          {Gang: true},
		"tfmesos.priority is 1, and the server allows user a at most 0":         {Priority: 1},
		"tfmesos.timeout is 1h30m0s, and the server allows team vision at most": {TimeoutSeconds: 5400},
	} {
		spec.Owner, spec.Roles = "a", six
		err := config.Admit(&spec)
		require.ErrorIs(t, err, refusal.Forbidden)
		assert.ErrorContains(t, err, want)
	}
	spec := job.Spec{Owner: "a", Roles: six}
	require.NoError(t, config.Admit(&spec))
	assert.Equal(t, 3600, spec.TimeoutSeconds)
}

func TestAJobIsRefusedOnlyIfWhatMustStartTogetherIsBeyondALimit(t *testing.T) {
	config := sharing.Config{
		Default: sharing.Share{Limits: sharing.Limits{CPUs: new(0.3)}},
		Teams:   []sharing.Team{{Name: "vision", Members: []string{"a"}, Limits: sharing.Limits{Mem: new(300.0)}}},
	}
	admit := func(gang bool, role job.Role) error {
		return config.Admit(&job.Spec{Owner: "a", Gang: gang, Roles: []job.Role{role}})
	}
	require.NoError(t, admit(false, job.Role{Instances: 9, CPUs: 0.3, Mem: 300}))
	require.NoError(t, admit(true, job.Role{Instances: 3, CPUs: 0.1, Mem: 100}))
	require.ErrorContains(t, admit(true, job.Role{Instances: 4, CPUs: 0.1}), "cpus, for what must start together, is 0.4, and the server allows user a at most 0.3;")
	require.ErrorContains(t, admit(false, job.Role{Instances: 1, Mem: 301}), "mem, for what must start together, is 301, and the server allows team vision at most 300;")
}

func TestTeamsOfAUser(t *testing.T) {
	config := sharing.Config{Teams: []sharing.Team{{Name: "vision", Members: []string{"a", "b"}}, {Name: "audio", Members: []string{"a"}}}}
	assert.Equal(t, []string{"vision", "audio"}, config.TeamsOf("a"))
	assert.Empty(t, config.TeamsOf("c"))
	assert.Equal(t, []bool{true, false, false}, []bool{config.InTeam("b", "vision"), config.InTeam("b", "audio"), config.InTeam("b", "")})
}
