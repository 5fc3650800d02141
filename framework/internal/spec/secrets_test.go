package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func TestRolesInheritSecrets(t *testing.T) {
	result, err := spec.Parse("job.json", []byte(`{"id": "a", "cmd": "true",
		"secrets": {"a": {"source": "/team/key"}, "b": {"source": "cert"}}, "env": {"KEY": {"secret": "a"}},
		"container": {"docker": {"image": "tf"}, "volumes": [{"containerPath": "/run/secrets/./c", "secret": "b"}]},
		"tfmesos": {"roles": {"chief": {}, "worker": {"env": {"KEY": "plain"}}}}}`))
	require.NoError(t, err)
	assert.Empty(t, result.Warnings)
	chief, worker, file := result.Jobs[0].Roles[0], result.Jobs[0].Roles[1], job.Secret{Source: "cert", Path: "/run/secrets/c"}
	assert.Equal(t, []job.Secret{{Source: "team/key", Variable: "KEY"}, file}, chief.Secrets)
	assert.Empty(t, chief.Env)
	assert.Empty(t, chief.Container.Volumes)
	assert.Equal(t, []job.Secret{file}, worker.Secrets)
}

func TestMistakesWithSecrets(t *testing.T) {
	const key = `"secrets": {"key": {"source": "k"}}, `
	for fields, says := range map[string]string{
		`"secrets": {"key": "hunter2"}`:                                                                 "secrets.key: must name a secret",
		`"secrets": {"key": {"value": "hunter2"}}`:                                                      "secrets.key.source: the name",
		`"secrets": {"key": {"source": "a/../b"}}`:                                                      "is not a secret's name",
		key + `"env": {"A": {"secret": "kye"}}`:                                                         `did you mean "key"?`,
		key + `"container": {"type": "MESOS", "volumes": [{"containerPath": "/k", "secret": "key"}]}`:   "give a relative path",
		key + `"container": {"type": "MESOS", "volumes": [{"containerPath": "../k", "secret": "key"}]}`: "is not the path of a file",
	} {
		_, err := spec.Parse("job.json", []byte(app(fields)))
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestPrivilegedNeedsTheOperatorsLeave(t *testing.T) {
	for _, allowed := range []bool{false, true} {
		result, err := parseWith([]byte(docker(`"privileged": true`)), spec.Settings{}.Over(spec.Settings{AllowPrivileged: allowed}))
		require.NoError(t, err)
		assert.Equal(t, allowed, result.Jobs[0].Roles[0].Container.Privileged)
	}
}
