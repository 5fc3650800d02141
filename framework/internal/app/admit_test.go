package app

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestAGangOnMesosIsWarnedOfAnOutputRootThatNobodyChose(t *testing.T) {
	for _, test := range []struct{ gang, defaulted, warned bool }{{true, true, true}, {true, false, false}, {false, true, false}} {
		warnings, err := (&App{config: Config{Masters: []string{"m"}, DefaultOutputRoot: test.defaulted}}).
			Fit(&job.Spec{ID: "/a", Gang: test.gang, Roles: []job.Role{{Instances: 2, Container: &job.Container{}}}})
		require.NoError(t, err)
		assert.Equal(t, test.warned, len(warnings) == 1, "%+v", test)
	}
}
