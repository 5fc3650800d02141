package e2e

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestAQueryIsNoPartOfAFetchedFilesName(t *testing.T) {
	dir := t.TempDir()
	pack := exec.Command("sh", "-ec", `for n in corpus cached renamed; do echo $n >$n.txt; tar -czf $n.tar.gz $n.txt; done
		mv renamed.tar.gz get; echo plain >f.txt; echo spaced >"it's here"; echo rows | gzip >rows.csv.gz`)
	pack.Dir = dir
	require.NoError(t, pack.Run())
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "sig=a/b&expires=99" {
			http.Error(w, "not signed", http.StatusForbidden)
			return
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	defer files.Close()
	signed := func(name string) string { return files.URL + "/" + name + "?sig=a/b&expires=99" }

	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(c.app("/fetch", `cd "$MESOS_SANDBOX" && cat corpus.txt cached.txt renamed.txt f.txt "it's here" rows.csv`, 0).with("fetch", []app{
			{"uri": signed("corpus.tar.gz")},
			{"uri": signed("cached.tar.gz") + "#sha256=0", "cache": true},
			{"uri": signed("get"), "destPath": "in/renamed.tgz", "cache": true},
			{"uri": signed("f.txt") + "#top", "cache": true},
			{"uri": signed("it's%20here")},
			{"uri": signed("rows.csv.gz"), "cache": true},
		}))
		s.result("/fetch", client.Succeeded)
		assert.Equal(t, "corpus\ncached\nrenamed\nplain\nspaced\nrows\n", s.stdout("/fetch"))
	})
}
