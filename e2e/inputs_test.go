package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// pick is a job that writes the name of a model into its output folder, or fails if there is none.
func (c *cluster) pick(model string) app {
	return c.app("/pick", `test -n "$MODEL" && printf %s "$MODEL" > "$TFMESOS_OUTPUT_DIR/model"`, 0).with("env.MODEL", model).with("tfmesos.check", "off")
}

func TestTheExperimentsOfASweepAllReadOneInput(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		sweep := c.app("/sweep", `cd "$TFMESOS_OUTPUT_DIR" && cp "$TFMESOS_INPUT_DIR/model" read && { test $N = 0 || test -e mended; }`, 0).
			with("dependencies", []string{"/pick"}).with("tfmesos", app{"check": "off", "sweep": app{"N": []int{0, 1}}})
		first := s.submit(c.pick("first"), sweep)[0]
		failed := s.result("/sweep", client.Failed)
		s.submit(c.pick("second"))
		s.result("/pick", client.Succeeded)

		require.NoError(t, os.WriteFile(filepath.Join(failed.Experiments[1].OutputDir, "mended"), nil, 0o644))
		assert.Contains(t, s.run("retry", "/sweep").expect(0).stderr.String(), "reads run "+first.Run+" of /pick as before")
		for _, experiment := range s.result("/sweep", client.Succeeded).Experiments {
			assert.Equal(t, "first", read(t, experiment.OutputDir, "read"))
		}
	})
}

func TestAServiceServesTheModelOfItsDefinition(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		service := c.service("any", 1, 0).with("dependencies", []string{"/pick"}).
			with("cmd", `cd "$TFMESOS_OUTPUT_DIR"; cat "$TFMESOS_INPUT_DIR/model" > served; touch any; exec sleep 1000`)
		replace := func(apps ...app) *process {
			return s.run(append([]string{"submit", "--replace"}, c.files(apps...)...)...)
		}
		served := func() string { return read(t, s.ready("wait", "--ready", "/serving").OutputDir, "served") }

		replace(c.pick("first"), service).expect(0)
		assert.Equal(t, "first", served())
		same := replace(service).expect(0)
		assert.Contains(t, same.stdout.String()+same.stderr.String(), "unchanged")
		replace(c.pick("second"), service).expect(0)
		assert.Equal(t, "second", served())

		before := runningIDs(s.ready("wait", "--ready", "/serving"), false)
		failed := s.run(append([]string{"submit", "--replace", "--wait"}, c.files(c.pick(""), service)...)...).expect(1)
		assert.Contains(t, failed.stdout.String()+failed.stderr.String(), "its dependency /pick ended failed, so the old instances serve on")
		assert.Equal(t, before, runningIDs(s.run("wait", "--ready", "/serving", "--output", "json").expect(1).jobs()[0], false))

		s.submit(c.pick("third"))
		s.result("/pick", client.Succeeded)
		assert.Contains(t, s.run("restart", "/serving").expect(0).stderr.String(), "as before")
		assert.Equal(t, "second", served())
	})
}
