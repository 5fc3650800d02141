package registry

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzDockerConfig varies only the logins, since a helper's name is that of a program to run.
func FuzzDockerConfig(f *testing.F) {
	f.Add("https://r.test/v1/", "YWRhOmh1bnRlcjI=", "r.test/tf")
	f.Add("docker.io", "!", "tf")
	path := filepath.Join(f.TempDir(), "config.json")
	f.Fuzz(func(t *testing.T, address, auth, image string) {
		data, err := json.Marshal(map[string]any{"auths": map[string]any{address: map[string]string{"auth": auth, "password": "hunter2"}}})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, data, 0o600))
		if _, err := New(nil, path).For(t.Context(), image); err != nil && !strings.Contains(strings.ToLower(address+image), "hunter2") {
			require.NotContains(t, err.Error(), "hunter2")
		}
	})
}
