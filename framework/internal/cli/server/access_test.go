package server

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

func TestAShareForAUserWithoutATokenIsWarnedOf(t *testing.T) {
	log, lines := test.NewNullLogger()
	framework := &app.Config{DataDir: t.TempDir(), Keyring: auth.NewKeyring(""), Log: log, Sharing: sharing.Config{
		Users: map[string]sharing.Share{"ada": {}, "bobb": {}}, Teams: []sharing.Team{{Name: "vision", Members: []string{"ada", "cyd"}}},
	}}
	file := auth.File(filepath.Join(framework.DataDir, auth.FileName))
	_, err := file.Create(&auth.Token{User: "ada", Role: auth.User})
	require.NoError(t, err)
	require.NoError(t, framework.Keyring.Follow(file, nil))

	require.NoError(t, checkTokens(framework, "127.0.0.1:0"))
	require.Len(t, lines.Entries, 2)
	assert.Contains(t, lines.Entries[0].Message, "sharing.users in the config file names bobb, for whom there is no token")
	assert.Contains(t, lines.Entries[1].Message, "sharing.teams.vision in the config file names cyd,")
	assert.Equal(t, []string{"ada", "cyd"}, framework.Sharing.Teams[0].Members)
}

func TestTheServersSecretsAreClosedToOtherAccounts(t *testing.T) {
	file := &config.File{TokenFile: filepath.Join(t.TempDir(), "token"), Access: config.Access{SecretsDir: t.TempDir()}}
	require.NoError(t, os.WriteFile(file.TokenFile, nil, 0o600))
	require.NoError(t, os.Chmod(file.TokenFile, 0o644))
	require.NoError(t, os.Chmod(file.SecretsDir, 0o755))
	log, _ := test.NewNullLogger()
	closeSecrets(file, log)
	for path, want := range map[string]os.FileMode{file.TokenFile: 0o640, file.SecretsDir: 0o750} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm())
	}
}

func TestAServerDoesNotStartWithoutTheSystemsConfigFile(t *testing.T) {
	_, err := (&serveFlags{}).resolve(&config.File{Unread: "/etc/tfmesos/config.json"})
	require.ErrorContains(t, err, "/etc/tfmesos/config.json: permission denied")
}
