package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeJobFiles(t *testing.T, files map[string]string) {
	inFolder(t)
	for path, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

func TestValidateShowsExperimentsAndDependencies(t *testing.T) {
	writeJobFiles(t, map[string]string{
		"jobs/b.json": `{"id": "b", "cmd": "true", "dependencies": ["/a"], "tfmesos": {"sweep": "s.csv"}}`,
		"jobs/s.csv":  "LR\n0.10\n1e-3\n",
	})
	code, stdout, _ := run("", "validate jobs/b.json --set A=x,y --max-parallel 1")
	assert.Zero(t, code)
	assert.Contains(t, stdout, "/b has 2 experiments over LR, A; at most 1 at once\n/b waits for /a\n")

	_, stdout, _ = run("Z\n1\n", "validate good.json --sweep - --array 2 --output json")
	var answer struct {
		Jobs []struct{ Experiments []map[string]string }
	}
	require.NoError(t, json.Unmarshal([]byte(stdout), &answer))
	assert.Equal(t, []map[string]string{{"Z": "1", "TFMESOS_ARRAY_INDEX": "0"}, {"Z": "1", "TFMESOS_ARRAY_INDEX": "1"}}, answer.Jobs[0].Experiments)
}

func TestMistakesInSweepFlagsAndBetweenFiles(t *testing.T) {
	writeJobFiles(t, map[string]string{
		"x.json":  `{"id": "x", "cmd": "true", "dependencies": ["y"]}`,
		"y.json":  `{"id": "y", "cmd": "true", "dependencies": ["x"]}`,
		"yz.json": `[{"id": "y", "cmd": "true"}, {"id": "z", "cmd": "true", "dependencies": ["x"]}]`,
		"s.json":  `{"id": "s", "cmd": "true", "tfmesos": {"sweep": "gone.csv"}}`,
	})
	for line, says := range map[string]string{
		"x.json y.json":               "/x -> /y -> /x",
		"x.json yz.json":              "x.json -> yz.json -> x.json; put their jobs in one file",
		"s.json":                      `"gone.csv": no such file`,
		"good.json --sweep gone.csv":  `--sweep "gone.csv": no such file`,
		"good.json --array 0":         "--array is 0",
		"good.json --max-parallel -1": "--max-parallel is -1",
		"- --sweep -":                 "cannot be both",
	} {
		code, _, stderr := run("", "validate "+line)
		assert.Equal(t, 2, code, line)
		assert.Contains(t, stderr, says)
	}
}

func TestSubmitSendsFilesInDependencyOrder(t *testing.T) {
	writeJobFiles(t, map[string]string{
		"c.json": `{"id": "c", "cmd": "true", "dependencies": ["b", "/on-the-server"]}`,
		"b.json": `{"id": "b", "cmd": "true", "dependencies": ["a"]}`,
	})
	var sent []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent = append(sent, r.URL.Query().Get("name"))
		_, _ = io.WriteString(w, `{"jobs": []}`)
	}))
	code, _, stderr := run("", "submit c.json good.json b.json --server "+server.URL)
	server.Close()
	assert.Zero(t, code, stderr)
	assert.Equal(t, []string{"good.json", "b.json", "c.json"}, sent)
}
