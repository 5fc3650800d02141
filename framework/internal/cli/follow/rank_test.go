package follow

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestExperimentsAreRankedByTheirBestValues(t *testing.T) {
	jobs := fourExperiments()
	jobs[0].Experiments[0].Metrics = map[string]any{"loss": "NaN"}
	for i, r := range []client.Range{{Min: 0.01, Max: 2}, {Min: 0.1, Max: 1}, {Min: 0.05, Max: 1500000}} {
		jobs[0].Experiments[i+1].MetricRanges = map[string]client.Range{"loss": r}
	}
	for by, want := range map[string][]int{"min:loss": {1, 3, 2, 0}, "max:loss": {3, 1, 2, 0}, "-min:loss": {2, 3, 1, 0}} {
		order, said := rank(jobs, by)
		assert.Equal(t, want, order, by)
		assert.Contains(t, said, "because loss has never been a number: #0 (NaN)")
	}
	_, said := rank(jobs, "min:los")
	assert.Contains(t, said, `no experiment of /s has "min:los" to sort by; there are: loss, LR`)
	_, said = rank([]client.Job{{ID: "/s", State: client.Queued, Experiments: make([]client.Experiment, 2)}}, "min:loss")
	assert.Contains(t, said, "no experiment has reported a metric yet")

	var table bytes.Buffer
	printExperiments(&table, (&Printer{sortBy: "min:loss"}).WithBest(jobs[0]), "min:loss")
	assert.Regexp(t, `LR +min:loss +loss .*\n.*\n1 +succeeded +10 +0.01 +NaN `, table.String())
	assert.NotContains(t, jobs[0].Experiments[1].Metrics, "min:loss", "JSON has only what was reported")
}
