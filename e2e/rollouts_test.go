package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestARolloutThatIsNotReadyInTimeLeavesTheOldInstancesServing(t *testing.T) {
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
	on(t, []string{onProcesses}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		first := s.submit(c.service("one", 1, 1))[0]
		letPass(t, first, "one")
		s.ready("wait", "--ready", "/serving")

		s.send(c.service("two", 1, 1).with("tfmesos.rolloutTimeout", "2s"), "--replace", "--wait").expect(1)
		assert.Equal(t, 1, s.run("status", "/serving", "--output", "json").expect(0).jobs()[0].Service.Ready, "the command ends once it serves again")
		assert.Regexp(t, `^one .*\ntwo .*\none .*\n$`, read(t, first.OutputDir, "starts"))
	})
}

func TestRollbackBringsBackADefinitionWithItsInput(t *testing.T) {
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
		assert.Equal(t, []string{"/rs/pick"}, s.steps("/rs")["serve"].Stale)
		s.run("rollback", "/rs/serve", "--run", third, "--wait").expect(0)
		serves("third")
	})
}

func TestAGroupWhoseServiceIsBeingKilledHasNotSucceeded(t *testing.T) {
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
