package control_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestASweepWhoseOutputWasDeletedCanBeRetried(t *testing.T) {
	r := newRig(t)
	spec := job.Spec{ID: "/sweep", Sweep: &job.Sweep{Sets: make([][]job.Param, 2)}, Roles: []job.Role{{Name: "worker", Instances: 1}}}
	list, err := r.Submit(auth.Operator, "file", []job.Spec{spec}, false, nil)
	require.NoError(t, err)
	require.NoError(t, r.kill("/sweep"))
	require.NoError(t, os.RemoveAll(list.Jobs[0].OutputDir))

	list, err = r.Retry(auth.Operator, "/sweep", nil)
	require.NoError(t, err)
	assert.DirExists(t, list.Jobs[0].Experiments[1].OutputDir)
}
