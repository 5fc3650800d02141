package e2e

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	chrome "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestPageSubmitsFollowsKillsAndRetriesByKeyboard(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{count: 2})
	s := c.serve()
	b := openBrowser(t, s)
	b.sees(".top", "simulated GPUs")
	b.seesAll(".map .gpu", "free", "free")

	b.press("3")
	b.sees("#verdict", "Ready to submit 1 job")
	b.paste("#file", "{\n"+`"id": "/train", "cmd": "true",`+"\n"+`"gpus": 0.5}`)
	b.sees("#verdict .bad", "Line 3 gpus")
	b.seesAll(".gutter .marked", "3")
	b.seesAll("#submit:disabled", "Submit")
	b.press(strings.Repeat(kb.Backspace, 4) + "3}")
	b.sees("#verdict .warn", "No agent has more than 2 GPUs")

	file := read(t, c.dir, c.files(c.app("/train", untilReleased+"; echo oh dear >&2; sleep 600", 2).withTensorFlow(t))[0])
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(file, "\n", "\r\n"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, "notepad.json"), []byte(saved), 0o644))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{filepath.Join(c.dir, "notepad.json")}))
	b.sees("#verdict", "1 × worker: 2 GPUs, 0.5 CPUs, 1 GiB")
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.sees(".tasks .state", "running")
	job := s.awaitRunning("/train")
	b.seesAll(".devices > :nth-child(1) code", job.Tasks[0].GPUs...)
	b.seesAll(".devices > :nth-child(2) code", "/device:GPU:0", "/device:GPU:1")
	b.sees(".devices h3", "Given 2 GPUs simulated")
	b.sees(".devices h3", "TensorFlow "+job.Tasks[0].Report.Version+" saw 2 GPUs")

	b.press("l")
	b.seesAll(".log", "waiting\n")
	release(t, job.OutputDir)
	b.seesAll(".log", "waiting\nreleased\n")
	b.click("a[href*=stderr]")
	b.sees(".log", "oh dear")

	b.press("1")
	b.sees(".legend", "/train · 2")
	s.submit(c.app("/next", "true", 1).with("tfmesos.check", "off"))
	b.sees(".jobs .reason", "Waiting for 1 GPU")
	b.focus(".map [tabindex='0']")
	b.press(kb.ArrowRight)
	b.sees(".details", s.gpuIDs()[1])
	b.press(kb.Enter)
	b.sees("h1", "/train")

	b.press("x")
	b.sees("dialog", "Kill /train?")
	b.press(kb.Enter) // the focus starts on Cancel
	b.seesAll("dialog")
	s.awaitReason("/next", "Waiting for 1 GPU")
	b.press("x")
	b.sees("dialog", "Kill /train?")
	b.press(kb.Tab + kb.Enter)
	b.seesAll(".title .state", "killed")
	s.result("/train", client.Killed)

	b.press("r")
	b.sees(".title", "Kill")
	assert.NotEqual(t, job.Run, s.awaitJob("/train", "back", func(client.Job) bool { return true }).Run)
	b.press("2")
	b.seesAll(".jobs .id a", "/train", "/next")
	b.press("/")
	b.paste("input:focus", "nex")
	b.seesAll(".jobs .id a", "/next")
	b.press(kb.Escape + "j" + kb.Enter)
	b.seesAll(".title .state", "succeeded")
}

func (s *server) gpuIDs() (ids []string) {
	list, err := s.api.GPUs(s.t.Context())
	require.NoError(s.t, err)
	for _, gpu := range list.Agents[0].GPUs {
		ids = append(ids, gpu.ID)
	}
	return ids
}

func (c *cluster) pageToken(user string, flags ...string) string {
	if _, err := os.Stat(filepath.Join(c.dir, "tfmesos-data")); err != nil { // only a server's folder takes tokens
		c.serve().stop(syscall.SIGTERM)
	}
	return strings.TrimSpace(c.run(append([]string{"token", "create", user}, flags...)...).expect(0).stdout.String())
}

// submitAs submits with a token, which the server's client then keeps.
func (s *server) submitAs(token string, apps ...app) {
	s.t.Helper()
	s.api.Token = token
	for _, name := range s.cluster.files(apps...) {
		_, err := s.api.Submit(s.t.Context(), name, []byte(read(s.t, s.cluster.dir, name)))
		require.NoError(s.t, err)
	}
}

func (b *browser) signIn(token string) {
	b.t.Helper()
	b.paste("#token", token)
	b.press(kb.Enter)
}

func TestPageAsksForATokenAndOffersWhatItAllows(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{count: 1})
	admin, reader := c.pageToken("ada", "--role", "admin"), c.pageToken("wall", "--role", "read-only")
	s := c.serve()
	s.submitAs(admin, c.app("/secret-plan", untilReleased, 1).with("tfmesos.check", "off"))
	b := openBrowser(t, s)
	b.visit("#/jobs/secret-plan?tab=logs")

	for _, wrong := range []string{"wrong", "“" + admin + "”"} {
		b.signIn(wrong)
		b.sees(".signin", "That token is wrong")
	}
	assert.NotContains(t, b.requests.String(), "/v1/summary")
	b.signIn(reader)
	b.sees("main", "Only the job’s owner, its team or an admin may read its logs")
	assert.Empty(t, b.texts(".title button"))
	b.press("3")
	b.sees("main", "read-only")
	b.press("1")
	b.sees(".legend", "ada · 1")

	b.click("#sign-out")
	b.signIn(admin)
	b.sees("#sign-out", "ada")
	b.visit("#/jobs/secret-plan?tab=logs")
	b.do(chromedp.Reload())
	b.seesAll(".log", "waiting\n")
	b.seesAll(".title button", "Kill")
	assert.NotContains(t, b.requests.String(), admin, "a token is in no address")
	assert.Empty(t, b.console.String())

	b.expected = "Failed to load resource"
	c.run("token", "revoke", "ada").expect(0)
	b.sees(".signin", "revoked")
	assert.NotContains(t, b.texts("body")[0], "secret-plan")

	b.signIn(reader)
	b.sees("h1", "/secret-plan")
	s.stop(syscall.SIGTERM)
	b.sees(".notice", "the server does not answer")
	s.restart()
	b.sees(".top .state", "live")
}

func TestPageShowsAndExportsAJobsTextAsText(t *testing.T) {
	const (
		markup  = `<script>console.error(1)</script><img src=x onerror=console.error(2)>`
		escapes = "\x1b]0;title\a\x1b[2J\u202eabc"
		spelled = `\x1b]0;title\a\x1b[2J\u202eabc`
	)
	values := []string{markup, escapes, "=1+1", "@SUM(A1)", "-2", "a,\"b\"\nc", " +cmd;=x"}
	c := newCluster(t, onProcesses, agentGPUs{})
	s := c.serve()
	s.submit(c.app("/text", `printf '%s\n' "$V" | tee /dev/stderr; printf '1%%\r\033[32m100%%\033[0m\r\n'
		echo "{\"<b>loss\": $TFMESOS_EXPERIMENT, \"=note\": \"=2+2\", \"constructor\": 1}" > "$TFMESOS_OUTPUT_DIR/metrics.json"
		test "$TFMESOS_EXPERIMENT" != 0`, 0).
		with("labels", app{"note": markup + escapes}).with("tfmesos.check", "off").with("tfmesos.sweep", app{"V": values}))
	job := s.result("/text", client.Failed)
	b := openBrowser(t, s)

	b.visit("#/jobs/text")
	b.sees(".facts", "note="+markup+spelled)
	b.seesAll(".results td.param", markup, spelled, "=1+1", "@SUM(A1)", "-2", "a,\"b\"\nc", " +cmd;=x")
	b.sees("figcaption", "<b>loss against V")
	assert.Len(t, b.texts(".plot circle"), len(values))
	b.sees(".plot circle title", markup)

	_, err := chromedp.CallBrowser(b.ctx, chrome.SetDownloadBehavior, chrome.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: c.dir})
	require.NoError(t, err)
	b.click("#csv")
	awaitFile(t, c.dir, "text.csv")
	rows := parseCSV(t, read(t, c.dir, "text.csv"))
	assert.Equal(t, []string{"experiment", "state", "V", "<b>loss", "'=note"}, rows[0][:5])
	assert.Equal(t, []string{"2", "succeeded", "'=1+1", "2", "'=2+2"}, rows[3][:5])
	assert.Equal(t, []string{"'@SUM(A1)", "-2", "' +cmd;'=x"}, []string{rows[4][2], rows[5][2], rows[7][2]})
	assert.Equal(t, s.run("status", "/text", "--csv").expect(0).stdout.String(), read(t, c.dir, "text.csv"))
	require.NoError(t, os.Remove(filepath.Join(c.dir, "text.csv")))

	b.click(".results th.metric button")
	b.sees("th[aria-sort=ascending]", "<b>loss")
	b.click(".results th.metric button")
	b.seesAll(".results td:first-child", "6", "5", "4", "3", "2", "1", "0")
	b.click("#csv")
	awaitFile(t, c.dir, "text.csv")
	assert.Equal(t, "6", parseCSV(t, read(t, c.dir, "text.csv"))[1][0], "the download is in the table's order")
	b.press("o")
	b.seesAll(".evidence", markup)
	for i, shown := range []string{markup, spelled} {
		b.visit("#/jobs/text?tab=logs&task=" + job.Tasks[i].ID)
		b.seesAll(".log", shown+"\n100%\n")
	}
	b.visit("#/jobs/<i>?q=" + markup)
	b.sees(".empty", "There is no job")
	b.visit("#/submit")
	b.paste("#file", `{"id": "<img src=x>", "cmd": "true"}`)
	b.sees("#verdict .bad", "<img src=x>")
	assert.Empty(t, b.texts("main :is(script, img, b)"))

	assert.Equal(t, "TypeError", evaluate[string](b, `try { document.body.innerHTML = '<p>'; 'allowed' } catch (error) { error.name }`),
		"the page's policy forbids markup from a string")
	b.expected = "TrustedHTML"
}

func parseCSV(t testing.TB, text string) [][]string {
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	return rows
}

// submitMany queues jobs that no agent has room for, as /many/j0 and so on.
func (s *server) submitMany(count int) {
	apps := make([]string, count)
	for i := range apps {
		apps[i] = fmt.Sprintf(`{"id": "j%d", "cmd": "true", "gpus": 16}`, i)
	}
	_, err := s.api.Submit(s.t.Context(), "many.json", []byte(`{"id": "/many", "apps": [`+strings.Join(apps, ",")+`]}`))
	require.NoError(s.t, err)
}

func TestPageFetchesOnlyWhatItShowsOfTenThousandJobs(t *testing.T) {
	s := newCluster(t, onProcesses, agentGPUs{count: 1}).serve()
	s.submitMany(10_000)
	b := openBrowser(t, s)
	b.sees(".figures", "Waiting10,000for 160,000 GPUs")
	b.sees(".jobs .reason", "asks for 16")

	b.press("2")
	b.sees(".pager", "1–50 of 10,000")
	b.press("]")
	b.sees(".jobs tr:first-child .id", "/many/j9949")
	assert.Len(t, b.texts(".jobs tbody tr"), 50)
	b.paste("input[type=search]", "J4242")
	b.seesAll(".jobs .id a", "/many/j4242")
	_, err := s.api.Kill(t.Context(), "/many/j4242")
	require.NoError(t, err)
	b.seesAll(".jobs .state", "killed")
	b.sees(".chips", "waiting9,999")

	largest := evaluate[int](b, `Math.max(...performance.getEntriesByType('resource').map((entry) => entry.decodedBodySize))`)
	assert.Less(t, largest, 50_000, "bytes in the largest answer")
	assert.Greater(t, largest, 10_000)
}

// BenchmarkListing compares what the page asks for each second with the whole list, among 10,000 queued jobs.
func BenchmarkListing(b *testing.B) {
	s := newCluster(b, onProcesses, agentGPUs{count: 1}).serve()
	s.submitMany(10_000)
	for name, paths := range map[string][]string{
		"cluster-view": {"summary", "summary/agents?limit=120", "summary/jobs?state=waiting&limit=8", "summary/jobs?state=running&limit=8"},
		"jobs-view":    {"summary", "summary/jobs"},
		"whole-list":   {"jobs"},
	} {
		b.Run(name, func(b *testing.B) {
			size := 0
			for b.Loop() {
				size = 0
				for _, path := range paths {
					status, body := s.fetchText("/v1/"+path, "")
					require.Equal(b, http.StatusOK, status)
					size += len(body)
				}
			}
			b.ReportMetric(float64(size)/1000, "kB")
		})
	}
}
