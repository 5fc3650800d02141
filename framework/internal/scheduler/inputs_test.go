package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// pick submits a job that picks a model, into an output folder of that name.
func (h *harness) pick(model string) {
	require.NoError(h.t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{{ID: model, Spec: spec("/pick", 0), OutputDir: model}}}))
	h.flush()
}

// picked has that job end.
func (c *site) picked(state job.TaskState) {
	c.seconds(1)
	for id, launch := range c.tasks {
		if launch.JobID == "/pick" {
			c.endTask(id, state, job.Outcome{})
		}
	}
}

func (c *site) served() (models []string) {
	for _, id := range c.ids() {
		models = append(models, c.tasks[id].Env["TFMESOS_INPUT_DIR"])
	}
	return models
}

func serving() job.Spec {
	s := serviceSpec("v1", 1, 0)
	s.Dependencies = []string{"/pick"}
	return s
}

func servingFirstModel(t *testing.T) *site {
	c := newSite(t, 0)
	c.pick("first")
	c.deploy(serving())
	c.picked(job.TaskFinished)
	c.seconds(2)
	require.Equal(t, []string{"first"}, c.served())
	return c
}

func TestARetryReadsWhatItsRunRead(t *testing.T) {
	h, sweep := newHarness(t), after("/sweep", "/pick")
	sweep.Sweep = &job.Sweep{}
	h.pick("first")
	h.step(fromAgent(h.offer(setOffer("x"))[0], job.TaskFinished))
	require.NoError(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{{ID: "e0", Spec: sweep}, {ID: "e1", Submission: "e0", Experiment: 1, Spec: sweep}}}))
	launches := h.offer(setOffer("x"))
	h.step(fromAgent(launches[0], job.TaskFinished))
	h.step(fromAgent(launches[1], job.TaskRunning))
	h.now = h.now.Add(day)
	h.step(exited(launches[1], 1))
	h.pick("second")
	h.step(fromAgent(h.offer(setOffer("x"))[0], job.TaskFinished))
	assert.Empty(t, h.prune(job.Retention{For: day}, 100), "the sweep can still be retried")

	rerun := &job.Run{ID: "rerun", Spec: after("/other", "/pick"), After: []job.Input{{Run: "gone"}}}
	require.ErrorContains(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{rerun}}), "job /other read run gone of /pick, which has been pruned")
	require.NoError(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{{ID: "again", Submission: "e0", Experiment: 1, Spec: sweep}}}))
	assert.Equal(t, "first", h.offer(setOffer("x"))[0].Env["TFMESOS_INPUT_DIR"])
}

func TestOnlyADependencyThatFailedIsBoundAgain(t *testing.T) {
	h := newHarness(t)
	h.pick("first")
	h.submit(after("/use", "/pick"))
	h.step(exited(h.offer(setOffer("x"))[0], 1))
	h.pick("second")
	h.step(fromAgent(h.offer(setOffer("x"))[0], job.TaskFinished))
	require.NoError(t, h.Apply(h.now, scheduler.Submit{Runs: []*job.Run{{ID: "again", Spec: after("/use", "/pick"), After: h.run("/use").After}}}))
	assert.Equal(t, "second", h.offer(setOffer("x"))[0].Env["TFMESOS_INPUT_DIR"])
}

func TestANewInputIsANewVersionOfAService(t *testing.T) {
	c := servingFirstModel(t)
	first, tasks := c.run("/web"), c.ids()
	c.deploy(serving())
	c.seconds(5)
	assert.Equal(t, tasks, c.ids(), "nothing has changed")

	c.pick("second")
	c.deploy(serving())
	c.picked(job.TaskFinished)
	c.seconds(5)
	assert.Equal(t, []string{"second"}, c.served())

	c.now = c.now.Add(2 * day)
	assert.Empty(t, c.prune(job.Retention{For: day}, 100), "the first version still has its model")
	require.NoError(t, c.Apply(c.now, scheduler.Submit{Deployment: "back", Runs: []*job.Run{{ID: "back", Spec: first.Spec, After: first.After}}}))
	c.seconds(5)
	assert.Equal(t, []string{"first"}, c.served())
}

func TestAReplacementFailsWithItsDependencyAndTheOldInstancesServeOn(t *testing.T) {
	for _, replacements := range []int{1, 2} {
		c := servingFirstModel(t)
		first, tasks := c.run("/web").ID, c.ids()
		c.pick("second")
		for i := range replacements {
			next := serving()
			next.Roles[0].Cmd = fmt.Sprint("v", i+2)
			c.deploy(next)
		}
		replacement := c.run("/web").ID
		assert.Equal(t, "/pick", c.why("/web").WaitsFor)
		c.picked(job.TaskFailed)

		for range 2 {
			failed := c.records.Run(replacement).Result
			assert.Equal(t, job.Failed, failed.State)
			assert.Contains(t, failed.Reason, "its dependency /pick ended failed, so the old instances serve on")
			assert.Equal(t, "Run "+replacement+" failed to replace it: its dependency /pick ended failed.", c.reason("/web"))
			j, err := c.records.Job("/web", "")
			require.NoError(t, err)
			shown := j.Show(nil, false)
			assert.Equal(t, []any{first, client.Running, 1}, []any{shown.Run, shown.State, len(shown.Tasks)})
			assert.Len(t, j.Runs[0].Service.Versions, 1)
			c.restart()
			c.seconds(5)
			assert.Equal(t, tasks, c.ids())
		}

		err := c.Apply(c.now, scheduler.Submit{Deployment: "late", Runs: []*job.Run{{ID: "late", Spec: serving()}}})
		require.ErrorIs(t, err, refusal.Conflict)
		require.ErrorContains(t, err, "service /web stays as it is, since its dependency /pick ended failed")
		c.pick("third")
		c.picked(job.TaskFinished)
		c.seconds(5)
		assert.Equal(t, tasks, c.ids())
		c.deploy(serving())
		c.seconds(5)
		assert.Equal(t, []string{"third"}, c.served())
	}
}

func TestAJobThatComesWithANewDefinitionWaitsForItsInstances(t *testing.T) {
	c := up(t, 0, checked(serviceSpec("v1", 1, 0)))
	require.NoError(t, c.Apply(c.now, scheduler.Submit{Deployment: "both", Runs: []*job.Run{
		{ID: "next", Spec: checked(serviceSpec("sick", 1, 0))}, {ID: "smoke", Spec: after("/smoke", "/web")},
	}}))
	c.seconds(5)
	assert.Equal(t, "Waiting for /web to be ready.", c.reason("/smoke"))
	c.submit(after("/later", "/web"))
	c.seconds(1)
	assert.Equal(t, job.Running, c.run("/later").State(), "any instance will do for it")

	c.deploy(checked(serviceSpec("v3", 1, 0)))
	c.seconds(5)
	assert.Equal(t, job.Running, c.run("/smoke").State())
}

func TestOnlyTheFolderOfADependencyThatIsNoServiceMustExist(t *testing.T) {
	c := up(t, 0, serviceSpec("v1", 1, 0))
	c.pick("model")
	c.picked(job.TaskFinished)
	c.submit(after("/client", "/web", "/pick"))
	c.seconds(1)
	assert.Equal(t, []string{"model"}, c.tasks[c.run("/client").Tasks[0].Last().ID].Inputs)
}

func TestJobsThatAreKilledTogetherAllEndKilled(t *testing.T) {
	h := newHarness(t)
	h.submit(spec("/a", 0))
	h.submit(after("/b", "/a"))
	require.ErrorIs(t, h.Apply(h.now, scheduler.Kill{JobIDs: []string{"/a", "/unknown"}}), refusal.NotFound)
	assert.False(t, h.run("/a").KillRequested)
	require.NoError(t, h.Apply(h.now, scheduler.Kill{JobIDs: []string{"/a", "/b"}}))
	assert.Equal(t, []job.State{job.Killed, job.Killed}, []job.State{h.run("/a").State(), h.run("/b").State()})
}
