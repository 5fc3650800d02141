package sheet

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestCellsThatASpreadsheetWouldRunAreQuoted(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, WriteCSV(&out, [][]string{{"+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", "-1.5e3", "a=b", "a;=1", ""}}))
	assert.Equal(t, "'+A1,'-A1,'@SUM(A1),' =1,'\t'=1,'\\r=1,'＝1,-1.5e3,a=b,a;'=1,\n", out.String())
}

func TestNoTwoHeadingsAreAlike(t *testing.T) {
	var text strings.Builder
	require.NoError(t, WriteExperiments(&text, client.Job{Parameters: []string{"LR", "seconds", "B"}, Experiments: []client.Experiment{{
		State: client.Succeeded, Params: map[string]string{"LR": "1", "seconds": "2", "B": "3"},
		Metrics: map[string]any{"LR": 4.0, "loss": 5.0, "metrics.state": 6.0, "state": 7.0},
	}}}))
	assert.Equal(t, "experiment,state,LR,params.seconds,B,metrics.LR,loss,metrics.state,metrics.metrics.state,seconds,reason,outputDir\n"+
		"0,succeeded,1,2,3,4,5,6,7,,,\n", text.String())
}

func TestMetricsPastTheLastColumnShareOne(t *testing.T) {
	var job client.Job
	for i := range 1000 {
		job.Experiments = append(job.Experiments, client.Experiment{Metrics: map[string]any{"loss": 1.0, fmt.Sprint("acc", i): 0.5}})
	}
	var text bytes.Buffer
	require.NoError(t, WriteExperiments(&text, job))
	rows, err := csv.NewReader(&text).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows[0], 2+256+4)
	assert.Equal(t, []string{"loss", "seconds", "reason", "outputDir", "otherMetrics"}, rows[0][257:])
	assert.Equal(t, []string{"{}", `{"acc999":0.5}`}, []string{rows[1][261], rows[1000][261]})
}
