package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestARolloutThatIsNotReadyInTimeLeavesTheOldInstancesServing(t *testing.T) {
	t.Parallel()
	on(t, processesAndMesos, agentGPUs{count: 2}, func(t *testing.T, c *cluster) {
		s := c.serve()
		first := s.submit(c.service("one", 1, 1))[0]
		letPass(t, first, "one")
		old := runningIDs(s.ready("wait", "--ready", "/serving"), false)

		late := s.send(c.service("two", 1, 1).with("tfmesos.rolloutTimeout", "2s"), "--replace", "--wait").expect(1)
		assert.Contains(t, late.stdout.String()+late.stderr.String(), "not ready within")
		after := s.awaitJob("/serving", "to have one instance", func(job client.Job) bool { return len(job.Tasks) == 1 })
		assert.Equal(t, first.Run, after.Run)
		assert.Equal(t, old, runningIDs(after, false))
		s.run("wait", "--ready", "/serving").expect(1)

		assert.Equal(t, old, runningIDs(s.ready("rollback", "/serving", "--wait"), false), "it has gone back already")
	})
}

func TestAnInstanceThatGaveUpItsGPUToAFailedRolloutComesBack(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		first := s.submit(c.service("one", 1, 1))[0]
		letPass(t, first, "one")
		s.ready("wait", "--ready", "/serving")

		s.send(c.service("two", 1, 1).with("tfmesos.rolloutTimeout", "2s"), "--replace", "--wait").expect(1)
		assert.Equal(t, 1, s.run("wait", "--ready", "/serving", "--output", "json").expect(1).jobs()[0].Service.Ready, "it ends once the service is back")
		assert.Regexp(t, `^one .*\ntwo .*\none .*\n$`, read(t, first.OutputDir, "starts"))
	})
}

func TestRollbackBringsBackADefinitionWithItsInput(t *testing.T) {
	t.Parallel()
	inEachStorage(t, []string{onProcesses}, func(t *testing.T, c *cluster) {
		s := c.serve()
		night := func(model string) app {
			serve := c.step("serve", `echo "$VERSION $(cat "$TFMESOS_INPUT_DIR/model")"; exec sleep 1000`, "pick")
			return group("/rs", c.pick(model).with("id", "pick"), serve.with("tfmesos.restart", "always").with("env.VERSION", "for-"+model))
		}
		serves := func(model string) {
			t.Helper()
			task := runningIDs(s.steps("/rs")["serve"], false)[0]
			await(t, "the log of "+model, func() bool {
				return s.run("logs", "/rs/serve", "--task", task).expect(0).stdout.String() == "for-"+model+" "+model+"\n"
			})
		}
		s.send(night("first"), "--wait").expect(0)
		assert.Contains(t, s.run("rollback", "/rs/serve").expect(2).stderr.String(), "no earlier definition")
		s.send(night(""), "--replace", "--wait").expect(1)
		s.run("wait", "/rs").expect(1)
		serves("first")
		s.send(night("third"), "--replace", "--wait").expect(0)
		third := s.steps("/rs")["serve"].Run
		serves("third")

		s.run("rollback", "/rs/serve", "--wait").expect(0)
		serves("first")
		assert.Contains(t, s.run("status", "/rs").expect(0).stdout.String(), "ready (rolled back)")
		s.run("restart", "/rs/serve", "--wait").expect(0)
		assert.Contains(t, s.run("retry", "/rs", "--downstream").expect(2).stderr.String(), "stays as it was rolled back")
		s.run("rollback", "/rs/serve", "--run", third, "--wait").expect(0)
		serves("third")

		s.run("kill", "/rs").expect(0)
		s.run("retry", "/rs", "--wait").expect(0)
		s.run("rollback", "/rs/serve", "--wait").expect(0)
		serves("first")
	})
}

func TestABuildThatIsCancelledLeavesTheServiceServing(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		letPass(t, s.submit(c.service("one", 1, 0))[0], "one")
		old := runningIDs(s.ready("wait", "--ready", "/serving"), false)
		train := c.app("/train", untilReleased, 0).with("tfmesos.check", "off")
		for _, apps := range [][]app{
			{train, c.service("one", 1, 0)},
			{train, c.service("two", 1, 0).with("dependencies", []string{"/train"})},
			{c.service("two", 1, 0)},
		} {
			build := s.run(append([]string{"submit", "--replace", "--wait", "--kill-on-exit"}, c.files(apps...)...)...)
			build.awaitOutput("started on")
			build.stop(syscall.SIGTERM)
			build.expect(1)
			assert.Equal(t, old, runningIDs(s.ready("wait", "--ready", "/serving"), false))
			s.result("/train", client.Killed)
		}
	})
}

func TestNoWaitForAServiceOutlastsItsTimeout(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		serve := c.service("one", 1, 0).with("id", "serve").with("tfmesos.rolloutTimeout", "2s")
		night := group("/rs", serve, c.step("smoke", "true", "serve"))
		assert.Contains(t, s.send(night, "--wait").expect(1).stdout.String(), "its dependency /rs/serve was not ready in time")

		first := s.steps("/rs")["serve"]
		letPass(t, first, "one")
		s.awaitJob("/rs/serve", "to be ready", client.Job.Ready)
		s.run("retry", "/rs", "--wait").expect(0)

		require.NoError(t, os.Remove(filepath.Join(first.OutputDir, "one")))
		s.awaitJob("/rs/serve", "to be unhealthy", func(job client.Job) bool { return job.Service.Ready == 0 })
		s.send(night, "--replace", "--wait").expect(1)
		s.run("restart", "/rs/serve", "--wait").expect(1)
		s.run("rollback", "/rs/serve", "--wait").expect(1)
		s.run("wait", "/rs").expect(1)
	})
}

func TestANightThatIsRolledBackFailsAndCanBeTakenUpAgain(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		night := func(version, train string) app {
			serve := c.service(version, 1, 0).with("id", "serve").with("dependencies", []string{"train"})
			return group("/rs", c.step("train", train), serve)
		}
		first := s.send(night("one", "true"), "--output", "json").expect(0).jobs()[1]
		letPass(t, first, "one")
		letPass(t, first, "two")
		old := runningIDs(s.ready("wait", "--ready", "/rs/serve"), false)

		mended := filepath.Join(c.dir, "mended")
		second := s.send(night("two", untilReleased+"; test -e "+mended), "--replace", "--wait")
		second.awaitOutput("waiting")
		pending := s.steps("/rs")["serve"].Run
		s.run("scale", "/rs/serve", "2").expect(0)
		back := s.ready("rollback", "/rs/serve", "--wait")
		assert.Equal(t, []any{first.Run, 2}, []any{back.Run, back.Service.Ready})
		assert.Subset(t, runningIDs(back, false), old)
		release(t, s.steps("/rs")["train"].OutputDir)
		second.expect(1)
		assert.Contains(t, s.run("rollback", "/rs/serve", "--run", pending).expect(2).stderr.String(), "never had an input")

		require.NoError(t, os.WriteFile(mended, nil, 0o644))
		release(t, s.run("retry", "/rs", "--downstream", "--output", "json").expect(0).jobs()[0].OutputDir)
		s.run("wait", "/rs").expect(0)
		assert.Contains(t, read(t, first.OutputDir, "starts"), "two", "the new model comes with its own night's definition")

		s.run("kill", "/rs/serve").expect(0)
		assert.Contains(t, s.run("retry", "/rs/train", "--downstream").expect(2).stderr.String(), "nothing to retry")
	})
}

func TestAChangeThatAnotherOvertakesHasFailed(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		overtaken := s.send(c.service("one", 1, 0), "--wait")
		overtaken.awaitOutput("started on")
		anyVersion := s.run("wait", "--ready", "/serving")
		letPass(t, s.awaitRunning("/serving"), "two")
		s.replace(c.service("two", 1, 0))
		assert.Contains(t, overtaken.expect(1).stderr.String(), "before it was ready")
		anyVersion.expect(0)
	})
}

func TestAGroupWhoseServiceIsBeingKilledHasNotSucceeded(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		slowToStop := c.step("serve", `trap "" TERM; `+untilReleased).with("tfmesos.restart", "always").with("taskKillGracePeriodSeconds", 600)
		serve := s.send(group("/rs", slowToStop), "--wait", "--output", "json").expect(0).jobs()[0]
		awaitFile(t, serve.OutputDir, "starts")

		killed, err := s.api.KillGroup(t.Context(), "/rs")
		assert.NoError(t, err)
		assert.Equal(t, client.Running, killed.State)
		wait := s.run("wait", "/rs")
		release(t, serve.OutputDir)
		wait.expect(1)
	})
}
