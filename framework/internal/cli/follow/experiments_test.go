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

func rank(jobs []client.Job, by string) (order []int, said string) {
	var stderr bytes.Buffer
	for _, e := range (&Printer{Terminal: &cmdutil.Terminal{Streams: cmdutil.Streams{Err: &stderr}}, sortBy: by}).Rank(jobs)[0].Experiments {
		order = append(order, e.Index)
	}
	return order, stderr.String()
}

func TestExperimentsAreRankedByNumberWithTheRestLast(t *testing.T) {
	const note = "tfmesos: note: in /s, ranked last because the last value of loss is no number: #1 (NaN), #0 (none)\n"
	for by, want := range map[string]struct {
		order []int
		says  string
	}{
		"loss": {[]int{2, 3, 1, 0}, note}, "-loss": {[]int{3, 2, 1, 0}, note}, "LR": {[]int{2, 3, 1, 0}, ""},
		"los": {[]int{0, 1, 2, 3}, "tfmesos: warning: no experiment of /s has \"los\" to sort by; there are: loss, LR\n"},
	} {
		order, said := rank(fourExperiments(), by)
		assert.Equal(t, want.order, order, by)
		assert.Equal(t, want.says, said, by)
	}
}

func TestARankingNeverMixesAMetricWithAParameter(t *testing.T) {
	jobs := fourExperiments()
	jobs[0].Experiments[3].Metrics["LR"], jobs[0].Experiments[3].State = 5.0, client.Failed
	order, said := rank(jobs, "LR")
	assert.Equal(t, []int{3, 0, 1, 2}, order)
	assert.Contains(t, said, "give --sort params.LR")
	assert.Contains(t, said, "#3 of /s is ranked first, but it ended failed")

	order, _ = rank(jobs, "-params.LR")
	assert.Equal(t, []int{1, 3, 2, 0}, order)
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
