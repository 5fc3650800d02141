package api_test

import (
	"encoding/csv"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResultsAsCSV(t *testing.T) {
	send := exampleServer(t)
	send("POST", `/v1/jobs {"id": "s", "cmd": "true", "tfmesos": {"sweep": {"A": [9, "=1", 10]}}}`)
	for sort, want := range map[string]string{"": "012", "-index": "210", "params.A": "021", "-params.A": "201", "time": "012", "metrics.loss": "012"} {
		reply := send("GET", "/v1/results/s?sort="+sort)
		assert.Equal(t, strconv.Itoa(reply.Body.Len()), reply.Header().Get("Content-Length"), "so that a cut is noticed")
		rows, err := csv.NewReader(reply.Body).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, "text/csv", reply.Header().Get("Content-Type"))
		assert.Equal(t, want, rows[1][0]+rows[2][0]+rows[3][0], sort)
	}
	assert.Contains(t, send("GET", "/v1/results/s").Body.String(), ",'=1,")
	for path, status := range map[string]int{"s?sort=A": 400, "s?run=none": 404, "team/web": 404, "none": 404} {
		assert.Equal(t, status, send("GET", "/v1/results/"+path).Code, path)
	}
}
