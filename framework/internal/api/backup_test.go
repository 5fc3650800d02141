package api_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestABackupThatWasChangedOnItsWayIsAnError(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<html>Please log in</html>")
	}))
	defer proxy.Close()
	c, err := client.New(proxy.URL)
	require.NoError(t, err)
	_, err = c.Backup(t.Context(), io.Discard)
	require.ErrorContains(t, err, "is no backup")
}
