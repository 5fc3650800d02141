package submit

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

func TestTheJobFileOfADryRunHasWhatTheFlagsOfASweepAskFor(t *testing.T) {
	read := func(made madeJob, flags sweep.Flags) (job.Spec, []map[string]string) {
		data, err := json.Marshal(made)
		require.NoError(t, err)
		result, err := spec.Submission{Data: data, Flags: flags}.Parse()
		require.NoError(t, err, "%s", data)
		var experiments []map[string]string
		if s := result.Jobs[0].Sweep; s != nil {
			for i, set := range s.Sets {
				experiments = append(experiments, map[string]string{})
				for _, param := range set {
					experiments[i][param.Name] = param.Value
				}
			}
		}
		return result.Jobs[0], experiments
	}
	made := madeJob{ID: "/a", Args: []string{"train", "{LR}"}, Mem: 1}
	for _, flags := range []sweep.Flags{
		{}, {Array: 3}, {Set: []string{"LR=1e-3"}}, {Set: []string{"LR=1", "LR=0.10", "B="}, MaxParallel: 2},
		{Array: 2, Set: []string{"LR=1", "LR=2"}}, {Array: 2, File: &sweep.File{Name: "a.csv", Data: []byte("LR,B\n1,x\n2,y\n")}},
	} {
		want, wantExperiments := read(made, flags)
		got, gotExperiments := read(made.withSweepFlags(want), sweep.Flags{})
		want.Template = nil // the file has the values in its args
		assert.Equal(t, toJSON(t, want), toJSON(t, got))
		assert.ElementsMatch(t, wantExperiments, gotExperiments)
	}
}

func toJSON(t *testing.T, v any) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}
