package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// busyCluster has three users, and jobs in every state. It returns an admin's token.
func busyCluster(t *testing.T) (*server, string) {
	c := newCluster(t, onProcesses, agentGPUs{count: 8})
	vision, speech, ranking := c.pageToken("vision", "--role", "admin"), c.pageToken("speech", "--role", "admin"), c.pageToken("ranking", "--role", "admin")
	s := c.serve("--agents", "3", "--agent-cpus", "32", "--agent-mem", "65536")
	const train = `for i in $(seq 60); do echo "Epoch $i/90 - 41s - loss: 0.$((9000 / i)) - accuracy: 0.$((960 - 500 / i))"; done; sleep 600`
	quick := func(id, cmd string, gpus int) app { return c.app(id, cmd, gpus).with("tfmesos.check", "off") }
	ended := func(job client.Job) bool { return job.State.Ended() }

	s.submitAs(vision, c.app("/vision/resnet-50", train, 4).with("mem", 8192).withTensorFlow(t))
	s.submitAs(ranking, quick("/ranking/lr-search", `awk -v r="$LR" -v b="$BATCH" 'BEGIN { l = 0.2 + (log(r) + 5.5) ^ 2 / 30 + 4 / b
		printf "{\"loss\": %f, \"accuracy\": %f}", l, 1 - l / 3 }' > "$TFMESOS_OUTPUT_DIR/metrics.json"`, 1).
		with("tfmesos.sweep", app{"LR": []float64{0.0001, 0.001, 0.003, 0.01, 0.1}, "BATCH": []int{32, 128}}))
	s.submitAs(speech, quick("/speech/align", `echo "ModuleNotFoundError: No module named 'librosa'" >&2; exit 1`, 1).
		with("tfmesos.restart", "on-failure").with("tfmesos.retries", 1))
	s.awaitJob("/ranking/lr-search", "to its end", ended)
	s.awaitJob("/speech/align", "to its end", ended)

	s.submitAs(speech, quick("/speech/conformer", train, 4).with("tfmesos.roles", app{"chief": app{}, "worker": app{"instances": 2}, "ps": app{"gpus": 0}}))
	s.awaitRunning("/speech/conformer")
	s.submitAs(ranking, quick("/ranking/two-tower", train, 2), quick("/ranking/notebook", train, 1))
	s.awaitRunning("/ranking/notebook")
	s.awaitRunning("/vision/resnet-50")
	s.submitAs(vision, quick("/vision/vit-large", train, 8), quick("/vision/evaluate", train, 1).with("dependencies", []string{"/vision/resnet-50"}))
	list, err := s.api.GPUs(t.Context())
	require.NoError(t, err)
	_, err = s.api.DisableGPU(t.Context(), list.Agents[2].GPUs[7].ID, "its fan rattles")
	require.NoError(t, err)
	return s, vision
}

// With TFMESOS_SCREENSHOTS=DIR, this also saves a picture of each view.
func TestPageFitsALaptopAndAPhoneInLightAndDark(t *testing.T) {
	s, token := busyCluster(t)
	b := openBrowser(t, s)
	b.sees(".signin", "token")
	b.checkView("sign-in")
	b.signIn(token)
	for _, view := range []struct{ name, hash, selector, text string }{
		{"cluster", "#/", ".jobs .reason", "8 GPUs"},
		{"jobs", "#/jobs", ".jobs", "/speech/align"},
		{"job", "#/jobs/vision/resnet-50", ".devices", "TensorFlow"},
		{"gang", "#/jobs/speech/conformer", ".tasks", "ps:0"},
		{"failed", "#/jobs/speech/align", ".evidence", "librosa"},
		{"queued", "#/jobs/vision/vit-large", ".rejections", "gpus3"},
		{"logs", "#/jobs/vision/resnet-50?tab=logs", ".log", "Epoch 60/90"},
		{"sweep", "#/jobs/ranking/lr-search?sort=metrics.loss", "figcaption", "loss against LR (log scale)"},
		{"submit", "#/submit", "#verdict", "Ready"},
	} {
		b.visit(view.hash)
		b.sees(view.selector, view.text)
		b.checkView(view.name)
	}
	for starter := 2; starter <= 4; starter++ {
		b.click(fmt.Sprintf(".submit .chips :nth-child(%d)", starter))
		b.sees("#verdict[aria-busy=false]", "Ready to submit")
	}
	b.paste("#file", "{\n  \"id\": \"/mnist\",\n  \"cmd\": \"python train.py\",\n  \"cpu\": 4,\n  \"gpus\": 0.5\n}\n")
	b.sees("#verdict", "Line 5")
	b.checkView("refused")
	b.click(".submit .chips :first-child")
	b.sees("#verdict", "Ready")
	b.click(".submit .chips :last-child") // a starter does not lose what was typed
	b.sees("#verdict", "Line 5")

	b.visit("#/")
	b.sees(".map", "")
	b.press("?")
	b.sees("dialog", "Keys")
	b.checkView("keys")
	b.press(kb.Escape)

	for name, agents := range map[string]int{"troubled": 4, "large": 120} {
		b.answerAgents(troubledAgents(agents))
		b.await(name, func() bool { return len(b.texts(".agent")) == agents })
		b.seesAll(".agent:first-child .gpu", "train97%", "trainidle", "train", "quarantined", "locked", "train", "free", "free")
		b.seesAll(".agent:first-child :is(.idle, .faulty)", "trainidle", "quarantined")
		b.focus(".agent:first-child .idle")
		b.sees(".details", "0% busy, 1 GiB of 80 GiB, idle for 12m 00s")
		b.checkView(name)
	}
}

// troubledAgents has GPUs in states that would take a test too long to bring about.
func troubledAgents(count int) client.AgentPage {
	page := client.AgentPage{Total: count, Owners: map[string]string{}}
	use := func(percent, idleSeconds int) *client.GPUUse {
		return &client.GPUUse{Percent: &percent, MemoryUsedMiB: new(int64(1024)), MemoryTotalMiB: new(int64(81920)), IdleSeconds: idleSeconds, Idle: idleSeconds > 0}
	}
	for i := range count {
		job := fmt.Sprintf("/team%d/train", i%5)
		page.Owners[job] = fmt.Sprint("team", i%5)
		gpus := slices.Repeat([]client.GPU{{State: client.GPUHeld, Job: job, Use: use(97, 0)}}, 8)
		if gpus[6], gpus[7] = (client.GPU{State: client.GPUFree}), (client.GPU{State: client.GPUFree}); i%20 == 0 {
			gpus[1].Use, gpus[2].Use = use(0, 720), &client.GPUUse{Problem: "the task has no nvidia-smi"}
			gpus[3] = client.GPU{State: client.GPUFree, Health: client.Quarantined, Reason: "it failed the check"}
			gpus[4], gpus[5] = client.GPU{State: client.GPULocked}, client.GPU{State: client.GPUUnconfirmed, Job: job}
		}
		for n := range gpus {
			gpus[n].ID, gpus[n].Model, gpus[n].Health = fmt.Sprintf("GPU-%d-%d", i, n), "Simulated GPU", cmp.Or(gpus[n].Health, client.Healthy)
		}
		page.Agents = append(page.Agents, client.Agent{ID: fmt.Sprint(i), Host: fmt.Sprintf("gpu-%03d", i), Simulated: true, Drained: i == 2, GPUs: gpus})
	}
	return page
}

// answerAgents stands in for the server's list of agents.
func (b *browser) answerAgents(page client.AgentPage) {
	answer, err := json.Marshal(page)
	require.NoError(b.t, err)
	evaluate[bool](b, `window.server ??= fetch.bind(window);
		window.fetch = async (url, init) => url.includes('summary/agents') ? new Response(%s) : server(url, init); true`, string(answer))
}

func (b *browser) checkView(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		name          string
		width, height int64
	}{{"phone", 390, 800}, {"laptop", 1280, 800}} {
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		backgrounds := map[string]bool{}
		for _, theme := range []string{"dark", "light"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
			})
			require.NoError(b.t, err)
			backgrounds[evaluate[string](b, "getComputedStyle(document.documentElement).backgroundColor")] = true
			if dir := os.Getenv("TFMESOS_SCREENSHOTS"); dir != "" {
				picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				require.NoError(b.t, err)
				require.NoError(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%s-%s.png", name, screen.name, theme)), picture, 0o644))
			}
		}
		assert.Len(b.t, backgrounds, 2, "%s follows the system's theme", name)
		assert.LessOrEqual(b.t, evaluate[int64](b, "document.documentElement.scrollWidth"), screen.width, "the width of %s on a %s", name, screen.name)
	}
}

func TestPageShowsUnfitCardsAndUnusedOnes(t *testing.T) {
	c := newCluster(t, onProcesses, agentGPUs{count: 3})
	c.run("simulate-gpus", c.gpuDir, "--count", "3", "--fault", "0=reset", "--fault", "1=occupied").expect(0)
	s := c.serve()
	s.submit(c.strictApp("/lazy", "sleep 600", 1).with("tfmesos.requireGpuWithin", 1))
	s.result("/lazy", client.Failed)
	b := openBrowser(t, s)
	b.seesAll(".map .gpu .name", "faulty", "occupied", "free")
	b.click(".map .gpu.faulty")
	b.sees(".details", "the card needs a reset")
	b.click(".map .gpu.occupied")
	b.sees(".details", "/simulated/stranger")
	b.checkView("unfit")
	b.visit("#/jobs/lazy")
	b.sees(".devices", "not seen in use")
	b.sees(".devices", "The command has not used its simulated GPU")
	b.checkView("unused")
}
