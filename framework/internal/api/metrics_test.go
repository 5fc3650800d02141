package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARequestForSeriesMustNameOneRun(t *testing.T) {
	send := exampleServer(t)
	send("POST", `/v1/jobs {"id": "s", "cmd": "true", "tfmesos": {"sweep": {"A": [1, 2]}}}`)
	for path, status := range map[string]int{
		"s?experiment=1&task=worker:0&points=4": 200, "team/web": 200,
		"s": 400, "s?experiment=1&points=3": 400, "s?experiment=1&points=10001": 400,
		"s?experiment=2": 404, "s?experiment=0&task=ps:0": 404, "s?run=none": 404, "none": 404,
	} {
		assert.Equal(t, status, send("GET", "/v1/metrics/"+path).Code, path)
	}
}
