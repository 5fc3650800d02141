package follow

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/sheet"
)

func fourExperiments() []client.Job {
	job := client.Job{ID: "/s", Parameters: []string{"LR"}}
	for i, e := range []struct {
		lr   string
		loss any
	}{{"=1+1", nil}, {"10", "NaN"}, {"-1", 0.123456789}, {"9", 1500000.0}} {
		job.Experiments = append(job.Experiments, client.Experiment{Index: i, State: client.Succeeded, Params: map[string]string{"LR": e.lr}})
		if e.loss != nil {
			job.Experiments[i].Metrics = map[string]any{"loss": e.loss}
		}
	}
	return []client.Job{job}
}

func TestExperimentsAreRankedByNumberWithTheRestLast(t *testing.T) {
	var said bytes.Buffer
	term := &cmdutil.Terminal{Streams: cmdutil.Streams{Err: &said}}
	for by, want := range map[string][]int{"loss": {2, 3, 1, 0}, "-loss": {3, 2, 1, 0}, "LR": {2, 3, 1, 0}, "los": {0, 1, 2, 3}} {
		var order []int
		for _, e := range (&Printer{Terminal: term, sortBy: by}).Rank(fourExperiments())[0].Experiments {
			order = append(order, e.Index)
		}
		assert.Equal(t, want, order, by)
	}
	assert.Equal(t, "tfmesos: warning: no experiment of /s has \"los\" to sort by; there are: loss, LR\n", said.String())
}

func TestCSVHasValuesInFullAndNoFormula(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, sheet.WriteExperiments(&out, fourExperiments()[0]))
	assert.Equal(t, `experiment,state,LR,loss,seconds,reason,outputDir
0,succeeded,'=1+1,,,,
1,succeeded,10,NaN,,,
2,succeeded,-1,0.123456789,,,
3,succeeded,9,1500000,,,
`, out.String())
}
