package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConvertPrintsAFileThatValidatesAsItsSourceDoes(t *testing.T) {
	writeJobFiles(t, map[string]string{"batch.yaml": `
jobDefinitionName: Train
containerProperties: {image: tf, vcpus: 2, memory: 4096, command: [train, "Ref::input"], jobRoleArn: a}
`})
	code, converted, notes := run("", "convert batch.yaml")
	require.Zero(t, code, notes)
	assert.Contains(t, notes, "batch.yaml:3: containerProperties.jobRoleArn: ignored")

	const flags = " --set input=a.csv --array 2"
	_, want, _ := run("", "validate batch.yaml"+flags)
	code, got, notes := run(converted, "validate -"+flags)
	assert.Zero(t, code)
	assert.Empty(t, notes)
	assert.Equal(t, want, got)
	assert.Contains(t, got, "/train has 2 experiments")

	code, converted, notes = run(`{"containerDefinitions": [{"image": "a"}, {"image": "b"}]}`, "convert -")
	assert.Equal(t, 2, code)
	assert.Empty(t, converted)
	assert.Contains(t, notes, "there are 2 containers")
}
