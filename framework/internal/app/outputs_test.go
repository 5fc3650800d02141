package app

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestAJobThatMayBeUnableToSaveIsWarned(t *testing.T) {
	c := Config{Keyring: auth.NewKeyring(""), User: "root"}
	require.NoError(t, c.Keyring.Follow(auth.File(filepath.Join(t.TempDir(), auth.FileName)), nil))
	inDocker := []job.Role{{Container: &job.Container{Image: "tf"}}}
	users, operators := &job.Spec{Owner: "bob", Roles: inDocker}, &job.Spec{Roles: inDocker}
	assert.Empty(t, c.warnOfClosedOutput(users))
	assert.Empty(t, c.warnOfClosedOutput(&job.Spec{Roles: []job.Role{{}}}))
	assert.Empty(t, c.warnOfClosedOutput(operators))
	unknown := &job.Spec{Roles: []job.Role{{User: "only-on-agents"}}}
	assert.Contains(t, c.warnOfClosedOutput(unknown)[0], `no account "only-on-agents"`)

	c.Masters, c.DefaultOutputRoot = []string{"m"}, true
	assert.Empty(t, c.warnOfClosedOutput(unknown), "it writes in its sandbox")
}
