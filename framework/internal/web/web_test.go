package web_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/web"
)

// What the page does is tested in a browser, in e2e.

func ask(method, path, etag string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	web.Handler().ServeHTTP(answer, request)
	return answer
}

func TestFilesComeWithTheirTypeAndThePolicy(t *testing.T) {
	for path, kind := range map[string]string{"/": "text/html", "/ui/main.js": "text/javascript", "/ui/css/base.css": "text/css", "/ui/icon.svg": "image/svg"} {
		answer := ask(http.MethodGet, path, `"another"`)
		assert.Equal(t, http.StatusOK, answer.Code, path)
		assert.Contains(t, answer.Header().Get("Content-Type"), kind)
		assert.Contains(t, answer.Header().Get("Content-Security-Policy"), "default-src 'none'")
		assert.Equal(t, http.StatusNotModified, ask(http.MethodGet, path, answer.Header().Get("ETag")).Code, path)
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/ui/", "/ui/lib", "/ui/../web.go", "/ui/none.js"} {
		assert.Equal(t, http.StatusNotFound, ask(http.MethodGet, path, "").Code, path)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, ask(http.MethodPost, "/", "").Code)
}
