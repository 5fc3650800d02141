package transport

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARedirectCannotDropTLS(t *testing.T) {
	var s Stream
	redirect := func(location string) error {
		request := httptest.NewRequest(http.MethodPost, "https://m1:5050"+schedulerPath, nil)
		return s.redirect(&http.Response{Request: request, Header: http.Header{"Location": {location + schedulerPath}}})
	}
	require.ErrorIs(t, redirect("//m2:5050"), ErrRedirected)
	assert.ErrorContains(t, redirect("http://m3:5050"), "without TLS")
	assert.Equal(t, "https://m2:5050", s.Master)
}

func TestAMessageOfUnknownLengthIsReadToItsEnd(t *testing.T) {
	data, err := readMessage(strings.NewReader("chunked by a proxy"), -1)
	require.NoError(t, err)
	assert.Equal(t, "chunked by a proxy", string(data))
}
