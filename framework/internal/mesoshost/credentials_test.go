package mesoshost

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyCredentialsThatMesosCanReadTurnOnAuthentication(t *testing.T) {
	file := filepath.Join(t.TempDir(), "credentials")
	for _, text := range []string{"hunter2", `{"credentials": []}`, `{"credentials": [{"secret": "hunter2"}]}`} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		_, err := Authentication(file)
		require.ErrorContains(t, err, file+" is not like", text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	require.NoError(t, os.WriteFile(file, []byte(CredentialsExample), 0o600))
	flags, err := Authentication(file)
	require.NoError(t, err)
	assert.Contains(t, flags, Flag{"http_credentials", file})
}
