package api

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func TestABodyMayBeABatchDefinitionInYAML(t *testing.T) {
	const body = "jobDefinitionName: a\ncontainerProperties: {image: tf, memory: 64, command: [Ref::x]}\n"
	for _, kind := range []string{"application/json", "application/yaml; charset=utf-8"} {
		request := httptest.NewRequest(http.MethodPost, "/v1/jobs", strings.NewReader(body))
		request.Header.Set("Content-Type", kind)
		sub, err := readSubmission(request)
		require.NoError(t, err)
		parsed, err := serverWith(spec.Settings{}).parseJobs(auth.Operator, sub, "set=x%3Dy")
		require.NoError(t, err)
		assert.Equal(t, []string{"y"}, parsed.Jobs[0].Roles[0].Args)
	}
}
