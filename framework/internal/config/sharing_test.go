package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

func TestSharing(t *testing.T) {
	file, err := parse(`{"sharing": {
		"default": {"gpus": 4, "priority": 0, "timeout": "2h"},
		"users": {"ada": {"weight": 2, "gpus": "unlimited"}, "guest": {"gpus": 0, "timeout": "unlimited"}},
		"teams": {"vision": {"members": ["ada", "bo"], "gpus": "16"}}
	}}`)
	require.NoError(t, err)
	assert.Empty(t, file.Warnings)
	assert.Equal(t, sharing.Config{
		Default: sharing.Share{Limits: sharing.Limits{GPUs: new(4), Priority: new(0), TimeoutSeconds: 7200}},
		Users: map[string]sharing.Share{
			"ada":   {Weight: 2, Limits: sharing.Limits{Priority: new(0), TimeoutSeconds: 7200}},
			"guest": {Limits: sharing.Limits{GPUs: new(0), Priority: new(0)}},
		},
		Teams: []sharing.Team{{Name: "vision", Members: []string{"ada", "bo"}, Limits: sharing.Limits{GPUs: new(16)}}},
	}, file.Sharing)

	for content, want := range map[string]string{
		`{"users": {"ada": {"gpus": 0.5}}}`:  "sharing.users.ada.gpus",
		`{"default": {"weight": 0}}`:         "sharing.default.weight",
		`{"teams": {"vision": {"gpus": 1}}}`: "the team has no members",
	} {
		_, err := parse(`{"sharing": ` + content + `}`)
		assert.ErrorContains(t, err, want)
	}
}
