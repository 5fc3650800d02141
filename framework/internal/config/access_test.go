package config_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/policy"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

const everyAccessKey = `{"tlsCert": "cert.pem", "tlsKey": "key.pem", "serverCa": "/ca.pem", "secretsDir": "secrets",
	"maxQueuedTasks": 5, "maxRequestRate": "6",
	"policy": {"privileged": true, "requireImage": true, "dockerParameters": "cap-add=SYS_ADMIN", "hostPaths": ["/d/**:RO"], "fetchFrom": []}}`

func TestAccessKeys(t *testing.T) {
	file, err := config.Parse("/lab/config.json", []byte(everyAccessKey))
	require.NoError(t, err)
	assert.Empty(t, file.Warnings)
	assert.True(t, file.Jobs.AllowPrivileged)
	assert.Equal(t, config.Access{
		TLSCert: "/lab/cert.pem", TLSKey: "/lab/key.pem", ServerCA: "/ca.pem", SecretsDir: "/lab/secrets", MaxQueuedTasks: 5, MaxRequestRate: 6,
		Policy: policy.Policy{
			Privileged: true, RequireImage: true, Parameters: []string{"cap-add=SYS_ADMIN"},
			HostPaths: []policy.PathRule{{Path: "/d", Subtree: true, ReadOnly: true}}, FetchFrom: []string{},
		},
	}, file.Access)
}

func TestAMistakeInThePolicyLeavesNothingOpen(t *testing.T) {
	for text, says := range map[string]string{
		`{"policy": {"hostPath": []}}`:                          `policy.hostPath: a policy has no such key; did you mean "hostPaths"?`,
		`{"policy": {"volumes": ["/a"]}}`:                       "no such key",
		`{"hostPaths": []}`:                                     `move it into "policy"`,
		`{"polcy": {"hostPaths": []}}`:                          `did you mean "policy"?`,
		`{"policy": ["/a"]}`:                                    "must be an object",
		`{"policy": {"hostPaths": ["data"]}}`:                   "not an absolute path",
		`{"policy": {"hostPaths": ["/home/*"]}}`:                "has a pattern",
		`{"policy": {"fetchFrom": ["example.com"]}}`:            "start of a URL",
		`{"policy": {"dockerParameters": ["--pid"]}}`:           "without leading hyphens",
		`{"volumes": [{"containerPath": "/a", "secret": "s"}]}`: "only a job",
	} {
		_, err := config.Parse("config.json", []byte(text))
		assert.ErrorContains(t, err, says, text)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		everyAccessKey, `{"master": ["m:1", "zk://z/m"], "listen": ":1", "unreachableTimeout": "5m", "volumes": [{"hostPath": ".", "containerPath": "/d"}]}`,
		`{"registries": {"r.test": {"username": "a", "passwordFile": "~/p"}}}`, "{\"token\": 1\n\"a\"", "\xff\xfe{\x00}\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := config.Parse("config.json", data)
		if err != nil {
			require.ErrorAs(t, err, new(*spec.Error))
		}
		for _, path := range []string{file.TokenFile, file.Data, file.TLSKey, file.SecretsDir, file.OutputRoot} {
			require.True(t, path == "" || filepath.IsAbs(path), path)
		}
	})
}
