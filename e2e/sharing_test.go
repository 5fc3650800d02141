package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// configure writes the config file, and returns its path.
func (c *cluster) configure(format string, args ...any) string {
	path := filepath.Join(c.dir, "config.json")
	require.NoError(c.t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}

func (c *cluster) small(id, cmd string, gpus int) app {
	return c.app(id, cmd, gpus).with("tfmesos.check", "off").with("mem", 64)
}

func TestALimitOnCPUsIsRaisedWithoutARestartAndADeferredJobKeepsItsPlace(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{}, func(t *testing.T, c *cluster) {
		const limit = `{"sharing": {"default": {"cpus": %v}}}`
		s, jobs := c.serve("--config", c.configure(limit, 2)), map[string]client.Job{}
		for _, id := range []string{"/a", "/b", "/c", "/d"} {
			jobs[id] = s.submit(c.small(id, untilReleased, 0).with("cpus", 1.5).with("tfmesos.timeout", "1h"))[0]
		}
		s.awaitRunning("/a")
		s.awaitReason("/b", "2 CPUs")
		assert.Regexp(t, `\(operator\) +0 +1.5 of 2 +64 `, s.run("quota").expect(0).stdout.String())
		var standing client.Standing
		s.run("why", "/c", "--output", "json").expect(0).decode(&standing)
		assert.WithinDuration(t, time.Now().Add(2*time.Hour), standing.EstimatedStart, 10*time.Minute)

		assert.Equal(t, "/b deferred\n", s.run("defer", "/b").expect(0).stdout.String())
		c.configure(limit, 3)
		require.NoError(t, s.cmd.Process.Signal(syscall.SIGHUP))
		s.awaitRunning("/c")
		deferred := s.awaitReason("/b", "tfmesos undefer")
		assert.Equal(t, []any{client.Queued, true}, []any{deferred.State, deferred.Deferred})

		s.run("undefer", "--state", "deferred").expect(0)
		release(t, jobs["/a"].OutputDir)
		s.awaitRunning("/b")
		s.awaitReason("/d", "3 CPUs")
		s.run("update", "/b", "/c", "--timeout", "0").expect(0)
		assert.Regexp(t, `There is no estimated start: /[bc] is running, and has no timeout`, s.run("why", "/d").expect(0).stdout.String())
		s.run("update", "/c", "--timeout", "1").expect(2)
		s.run("update", "/c", "--timeout", "1s").expect(0)
		assert.Contains(t, s.result("/c", client.Failed).Reason, "timeout of 1s")
		s.awaitRunning("/d")
	})
}

func TestTheUserWhoHadTheClusterYieldsAfterARestart(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		ada, bob := s.user("ada", "--role", "admin"), s.user("bob", "--role", "admin")
		ada("submit", "--wait", c.files(c.small("/yesterday", "true", 1))[0]).expect(0)
		host := ada("status", "/yesterday", "--output", "json").expect(0).jobs()[0].Tasks[0].Host
		ada("drain", host).expect(0)
		s.stop(syscall.SIGKILL)
		s.restart()

		ada("submit", c.files(c.small("/adas", "true", 1))[0]).expect(0)
		bob("submit", c.files(c.small("/bobs", "true", 1))[0]).expect(0)
		ada("undrain", host).expect(0)
		both := ada("wait", "/adas", "/bobs", "--output", "json").expect(0).jobs()
		assert.True(t, both[1].EndedAt.Before(both[0].EndedAt))
		assert.Regexp(t, `(?s)ada +127.0.0.1 +drain +host `+host+`.* undrain `, bob("audit", host).expect(0).stdout.String())
	})
}

func TestUsersShareNamesAndATeamSharesItsJobs(t *testing.T) {
	on(t, everywhere, agentGPUs{}, func(t *testing.T, c *cluster) {
		stranger, secrets := c.account(54002), t.TempDir()
		for _, user := range []string{"ada", "bob"} {
			require.NoError(t, os.MkdirAll(filepath.Join(secrets, "users", user), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(secrets, "users", user, "key"), []byte("key-of-"+user), 0o600))
		}
		const config = `{"namespaces": "user", "secretsDir": %q, "sharing": {"teams": {"vision": {"members": [%s]}}}}`
		s := c.serve("--config", c.configure(config, secrets, `"ada"`))
		ada, bob, cy := s.user("ada"), s.user("bob"), s.user("cy")
		submit := func(user func(...string) *process, job app) *process {
			return user("submit", "--wait", c.files(job)[0])
		}
		writing := func(id, text string) app {
			return c.small(id, `echo `+text+`; echo `+text+` > "$TFMESOS_OUTPUT_DIR/model"`, 0)
		}
		reading := func(id string) app {
			return c.small("/eval", `cat "$TFMESOS_INPUT_DIR/model"`, 0).with("dependencies", []string{id})
		}

		submit(ada, writing("/mnist", "adas-model")).expect(0)
		submit(bob, writing("/mnist", "bobs-model")).expect(0)
		assert.Equal(t, "adas-model\n", ada("logs", "/mnist").expect(0).stdout.String())
		assert.Equal(t, "bobs-model\n", bob("logs", "/mnist").expect(0).stdout.String())
		for _, refused := range []*process{bob("logs", "/ada/mnist"), bob("outputs", "/ada/mnist"), submit(bob, reading("/ada/mnist")), submit(bob, writing("/ada/mnist", "x"))} {
			assert.Contains(t, refused.expect(2).stderr.String(), "belongs to ada")
		}

		submit(ada, writing("/public", "for-all").with("tfmesos.shared", true)).expect(0)
		assert.Contains(t, submit(cy, reading("/ada/public")).expect(0).stdout.String(), "for-all\n")
		submit(ada, writing("/train", "for-vision").with("tfmesos.team", "vision")).expect(0)
		train := ada("status", "/train", "--output", "json").expect(0).jobs()[0]
		submit(bob, reading("/ada/train")).expect(2)
		c.configure(config, secrets, `"ada", "bob"`)
		require.NoError(t, s.cmd.Process.Signal(syscall.SIGHUP))
		await(t, "bob to join the team", func() bool { return strings.Contains(bob("quota").expect(0).stdout.String(), "ada, bob") })
		assert.Contains(t, submit(bob, reading("/ada/train")).expect(0).stdout.String(), "for-vision\n")
		assert.Empty(t, stranger.reads("for-vision", filepath.Dir(train.OutputDir)))
		bob("cp", "/ada/train:model", "copy").expect(0)
		assert.Equal(t, "for-vision\n", read(t, c.dir, "copy"))
		cy("logs", "/ada/train").expect(2)

		// The executor hides only the whole of a secret.
		leaky := c.small("/leaky", `echo "${KEY#key-}"; false`, 0).with("tfmesos.team", "vision").
			with("secrets", app{"key": app{"source": "key"}}).with("env.KEY", app{"secret": "key"})
		assert.Contains(t, submit(ada, leaky).expect(1).stdout.String(), "of-ada\n")
		assert.Contains(t, bob("retry", "--wait", "/ada/leaky").expect(1).stdout.String(), "of-bob\n")
		assert.Contains(t, ada("audit", "/leaky").expect(0).stdout.String(), "taken over from ada")

		ada("submit", c.files(c.small("/live", "sleep 600", 0).with("tfmesos.team", "vision"))[0]).expect(0)
		await(t, "/ada/live to run", func() bool {
			return ada("status", "/live", "--output", "json").expect(0).jobs()[0].State == client.Running
		})
		assert.Contains(t, bob("exec", "/ada/live", "--", "true").expect(2).stderr.String(), "only its owner or an admin may enter its tasks")
		ada("exec", "/live", "--", "true").expect(0)
		bob("kill", "/ada/live").expect(0)
		assert.Regexp(t, `(?s)ada .* submit .*ada .* connect .*bob .* kill `, ada("audit", "/live").expect(0).stdout.String())
	})
}

func TestCommandsSelectJobsAndSayHowManyFirst(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s, apps := c.serve(), []app{}
		for i := range 12 {
			apps = append(apps, c.small(fmt.Sprint("/g/", i), "true", 0).with("cpus", 4000).with("labels", app{"odd": fmt.Sprint(i%2 == 1)}))
		}
		s.submit(append(apps, c.small("/sweep", untilReleased, 0).with("tfmesos.array", 2))...)
		listed := func(flags ...string) int {
			return len(s.run(append([]string{"ls", "--output", "json"}, flags...)...).expect(0).jobs())
		}

		assert.Contains(t, s.run("defer", "--label", "odd=true").expect(0).stderr.String(), "deferring 6 jobs")
		assert.Equal(t, 6, strings.Count(s.run("ls", "--group", "g").expect(0).stdout.String(), " deferred  "))
		assert.Contains(t, s.run("update", "/g/", "--state", "deferred", "--priority", "-3").expect(0).stdout.String(), "/g/11 has priority -3, and no timeout")
		assert.Contains(t, s.run("kill", "--mine", "--dry-run").expect(0).stderr.String(), "this would kill 13 jobs")
		for _, flag := range []string{"--owner=", "--group=", "--state=", "--label=", "--mine=false"} {
			s.run("kill", flag).expect(2)
		}
		for answer, left := range []int{12, 0} {
			asked := s.runOnTerminal("1", "kill", "--group", "/g")
			asked.awaitShown("kill 12 jobs? [y/N]")
			fmt.Fprintln(asked.keyboard, []string{"", "y"}[answer])
			asked.awaitClosed()
			assert.Equal(t, left, listed("--group", "/g", "--state", "queued,running"))
		}

		sweep := s.awaitJob("/sweep", "to run whole", func(job client.Job) bool {
			return job.Tasks[0].State == client.TaskRunning && job.Tasks[1].State == client.TaskRunning
		})
		assert.Equal(t, "/sweep #0 killed: killed on request\n", s.run("kill", "/sweep", "--experiment", "0-0").expect(0).stdout.String())
		release(t, sweep.Experiments[0].OutputDir, sweep.Experiments[1].OutputDir)
		assert.Equal(t, client.Succeeded, s.result("/sweep", client.Killed).Experiments[1].State)
		s.run("retry", "--wait", "/sweep").expect(0)
	})
}

func TestAStoreOfTheReleaseOpensWholeWithNamespaces(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		require.NoError(t, os.Mkdir(filepath.Join(c.dir, "tfmesos-data"), 0o711))
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, "tfmesos-data", "tfmesos.db"), []byte(read(t, "../framework/internal/store/testdata/format2.db")), 0o600))
		s := c.serve("--config", c.configure(`{"namespaces": "user", "keepFor": 0}`))
		ada := s.user("ada", "--role", "admin")
		var ids []string
		for _, job := range ada("ls", "--output", "json").expect(0).jobs() {
			ids = append(ids, job.ID)
		}
		assert.Equal(t, []string{"/done", "/broken", "/sweep", "/gang", "/running", "/service", "/waiting"}, ids)
		assert.Equal(t, client.Succeeded, ada("status", "/sweep", "--output", "json").expect(0).jobs()[0].Experiments[1].State)
		assert.Equal(t, "/waiting deferred\n", ada("defer", "/waiting").expect(0).stdout.String())
		assert.Equal(t, "/ada/done submitted\n", ada("submit", c.files(c.small("/done", "true", 0))[0]).expect(0).stdout.String())
	})
}
