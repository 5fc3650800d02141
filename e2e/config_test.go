package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// config writes a config file, and returns its name.
func (c *cluster) config(name string, settings app) string {
	data, err := json.Marshal(settings)
	require.NoError(c.t, err)
	require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, name), data, 0o600))
	return name
}

func TestOneLineOrFlagMovesAJob(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, "input.txt"), []byte("input\n"), 0o644))
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, "token"), []byte("a-long-token\n"), 0o600))
		job := c.files(c.app("/move", "id -u; cat /data/input.txt; pwd; echo $SITE", 1).with("container", nil))[0]
		settings := app{
			"image": plainImage, "tokenFile": "token",
			"volumes":          []app{{"hostPath": ".", "containerPath": "/data", "mode": "RO"}},
			"dockerParameters": []app{{"key": "workdir", "value": "/tmp"}},
		}
		own := c.flags
		if c.kind == onMesos {
			settings, own = settings.with("master", c.mesos.master.address), nil
		}
		prints := func(want string, settings app, flags ...string) {
			t.Helper()
			submit := c.run(slices.Concat([]string{"submit", "--wait", "--config", c.config("client.json", settings), job}, flags)...).expect(0)
			assert.Contains(t, submit.stdout.String(), want)
			assert.Equal(t, settings["server"] != nil, strings.Contains(submit.stderr.String(), "submitting to the server"))
		}
		prints("0\ninput\n/tmp\n\n", settings, own...)
		prints("4321\ninput\n/tmp\n\n", settings, append(own, "--image", nonRootImage)...)

		s := c.serve("--config", c.config("server.json", app{
			"tokenFile": "token", "image": nonRootImage, "server": "127.0.0.1:1",
			"volumes":          []app{{"hostPath": "input.txt", "containerPath": "/site.txt"}},
			"dockerParameters": []app{{"key": "workdir", "value": "/etc"}, {"key": "env", "value": "SITE=lab"}},
		}))
		assert.Contains(t, s.run("ls").expect(2).stderr.String(), "the token is missing")
		settings = settings.with("server", s.api.URL())
		prints("0\ninput\n/tmp\nlab\n", settings)
		prints("4321\ninput\n/tmp\nlab\n", settings, "--image", nonRootImage)

		job = c.files(c.app("/site", "id -g; cat /site.txt; pwd", 0).with("container", nil).with("user", "7:8"))[0]
		prints("8\ninput\n/etc\n", app{"server": s.api.URL(), "tokenFile": "token"})
	})
}

func TestSharedMemoryAndUlimitsInTheContainer(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		const shm = `echo $(($(stat -f -c '%b * %S' /dev/shm) >> 20))`
		s := c.serve("--config", c.config("config.json", app{"dockerParameters": []app{{"key": "ulimit", "value": "nofile=500:600"}}}))
		for _, test := range []struct {
			app    app
			stdout string
		}{
			{c.app("/cpu", shm+"; ulimit -Sn; ulimit -Hn", 0), "64\n500\n600\n"},
			{c.app("/gpu", shm, 1).with("mem", 4096), "2048\n"},
			{
				c.app("/own", shm+"; ulimit -Sn; ulimit -Hn", 1).with("tfmesos.shmSize", "200m").
					with("tfmesos.ulimits", app{"nofile": app{"soft": 300, "hard": 400}}),
				"200\n300\n400\n",
			},
			// To lift memlock takes a right that a Docker engine in a container may lack.
			{c.app("/ngc", shm+"; ulimit -s; ulimit -l", 0).with("tfmesos.ngc", true).with("tfmesos.ulimits", app{"memlock": 32768}), "1024\n65536\n32\n"},
		} {
			job := s.result(s.submit(test.app)[0].ID, client.Succeeded)
			assert.Equal(t, test.stdout, s.stdout(job.ID), job.ID)
		}
	})
}

func TestTasksDoNotInheritARegistrysPassword(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		config := c.config("config.json", app{"registries": app{"127.0.0.1:1": app{"username": "ada", "passwordEnv": "REGISTRY_PASSWORD"}}})
		env := []string{"TFMESOS_CONFIG=" + config, "REGISTRY_PASSWORD=hunter2", "OTHER=inherited"}
		args := slices.Concat([]string{"submit"}, c.flags, c.files(c.app("/env", "env", 0)))
		stdout := tfmesos(t, c.dir, env, args...).expect(0).stdout.String()
		assert.Contains(t, stdout, "OTHER=inherited")
		assert.NotContains(t, stdout, "hunter2")
	})
}
