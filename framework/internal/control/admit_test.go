package control_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

func TestAServiceThatStopsBeforeAnAdminRestartsItKeepsItsOwner(t *testing.T) {
	r := newRig(t)
	spec := job.Spec{ID: "/web", Restart: job.RestartAlways, Retries: job.Unlimited, Roles: []job.Role{{Name: "worker", Instances: 1}}}
	_, err := r.Submit(auth.Identity{User: "ada", Role: auth.Admin}, "file", []job.Spec{spec}, control.Mode{}, nil)
	require.NoError(t, err)
	read, err := r.Records.Job("/web", "")
	require.NoError(t, err)
	require.NoError(t, r.kill("/web"))

	admitted, err := r.Admit(auth.Operator, control.Change{Deployment: "d", Define: []job.Spec{*read.Spec()}, Restart: true})
	require.NoError(t, err)
	assert.Equal(t, "ada", admitted.Defined[0].Owner)
}

func TestAScalingIsRefusedIfItsServiceHasBeenReplacedSinceItsAdmission(t *testing.T) {
	r := newRig(t)
	deploy := func(gpus int) {
		spec := job.Spec{ID: "/web", Restart: job.RestartAlways, Retries: job.Unlimited, Roles: []job.Role{{Name: "worker", Instances: 1, GPUs: gpus}}}
		_, err := r.Submit(auth.Operator, "file", []job.Spec{spec}, control.Mode{Replace: true}, nil)
		require.NoError(t, err)
	}
	scale := func() *control.Admitted {
		admitted, err := r.Admit(auth.Operator, control.Change{Deployment: "d", Scale: map[string]int{"/web": 3}})
		require.NoError(t, err)
		return admitted
	}
	deploy(0)
	late := scale()
	deploy(1)
	require.ErrorIs(t, late.Apply(), refusal.Conflict)
	first, second := scale(), scale()
	require.NoError(t, first.Apply())
	assert.NoError(t, second.Apply(), "another scaling changes no definition")
}
