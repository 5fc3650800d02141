package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// overDays returns a sweep's experiments. Each one's run has the id NAME-DAY, and its folder is /NAME/DAY.
func overDays(s job.Spec, days ...string) (runs []*job.Run) {
	if s.Roles[0].CPUs = 0.1; s.Sweep == nil {
		s.Sweep = &job.Sweep{}
	}
	name := s.ID[1:]
	for i, day := range days {
		runs = append(runs, &job.Run{
			ID: name + "-" + day, Submission: name + "-" + days[0], SpecOf: name + "-" + days[0], Experiment: i, Spec: s,
			Params: []job.Param{{Name: "DAY", Value: day}}, OutputDir: s.ID + "/" + day,
		})
	}
	return runs
}

func pairedTraining() job.Spec {
	s := after("/train", "/data")
	s.Pair = []string{"DAY"}
	return s
}

func (c *site) submitRuns(runs ...*job.Run) {
	require.NoError(c.t, c.Apply(c.now, scheduler.Submit{Runs: runs}))
	c.take(c.flush().Calls)
	c.seconds(2)
}

func (c *site) endRun(id string, state job.TaskState) {
	c.endTask(c.records.Run(id).Tasks[0].Last().ID, state, job.Outcome{})
	c.seconds(2)
}

// reading maps each running task's output folder to its input.
func (c *site) reading() map[string]string {
	inputs := map[string]string{}
	for _, launch := range c.tasks {
		inputs[launch.Env["TFMESOS_OUTPUT_DIR"]] = launch.Env["TFMESOS_INPUT_DIR"]
	}
	return inputs
}

func TestAPairedExperimentWaitsOnlyForItsPartner(t *testing.T) {
	c := newSite(t, 0)
	c.submitRuns(append(overDays(spec("/data", 0), "mon", "tue", "wed"), overDays(pairedTraining(), "wed", "tue", "mon")...)...)
	c.endRun("data-tue", job.TaskFinished)
	c.restart()
	c.endRun("data-wed", job.TaskFailed)
	assert.Equal(t, map[string]string{"/data/mon": "", "/train/tue": "/data/tue"}, c.reading())
	assert.Contains(t, c.records.Run("train-wed").Result.Reason, "/data #2")
	assert.Contains(t, c.Explainer()("train-mon"), "/data #0")
}

func TestAnExperimentWithNoPartnerIsRefused(t *testing.T) {
	c := newSite(t, 0)
	c.submitRuns(overDays(spec("/data", 0), "mon")...)
	err := c.Apply(c.now, scheduler.Submit{Runs: overDays(pairedTraining(), "mon", "tue")})
	require.ErrorIs(t, err, refusal.Unsuitable)
	require.ErrorContains(t, err, `DAY="tue"`)
}

func TestAPairedExperimentThatHasItsPlaceRunsAgainBehindOneThatHasNone(t *testing.T) {
	c, train := newSite(t, 0), pairedTraining()
	train.Sweep = &job.Sweep{MaxParallel: 1}
	c.submitRuns(append(overDays(spec("/data", 0), "mon", "tue"), overDays(train, "mon", "tue")...)...)
	c.endRun("data-tue", job.TaskFinished)
	c.endRun("data-mon", job.TaskFinished)
	c.endRun("train-tue", job.TaskLost)
	c.seconds(30)
	assert.Equal(t, map[string]string{"/train/tue": "/data/tue"}, c.reading())
}

func TestASweepEndsOnlyOnceItsExperimentsAreListed(t *testing.T) {
	c := newSite(t, 0)
	c.holdLists = true
	c.submitRuns(append(overDays(spec("/data", 0), "mon", "tue"), &job.Run{ID: "pick", Spec: after("/pick", "/data"), OutputDir: "/pick"})...)
	c.endRun("data-tue", job.TaskFinished)
	c.endRun("data-mon", job.TaskFinished)
	listed := func(problem string) {
		list := c.lists[len(c.lists)-1]
		assert.Equal(t, []any{"/data", []string{"data-mon", "data-tue"}}, []any{list.Dir, list.Runs})
		c.lists = nil
		require.NoError(t, c.Apply(c.now, scheduler.Listed{List: list, Problem: problem}))
		c.seconds(70)
	}
	listed("no space left on device")
	assert.Contains(t, c.Explainer()("data-mon"), "no space left on device")
	assert.Empty(t, c.tasks)

	c.lists = nil
	c.restart()
	listed("")
	assert.Equal(t, map[string]string{"/pick": "/data"}, c.reading())
}

func TestASweepCanBeKilledThoughItsListCannotBeWritten(t *testing.T) {
	c := newSite(t, 0)
	c.holdLists = true
	c.submitRuns(overDays(spec("/data", 0), "mon")...)
	c.endRun("data-mon", job.TaskFinished)
	require.NoError(t, c.Apply(c.now, scheduler.Listed{List: c.lists[0], Problem: "read-only file system"}))
	c.kill("/data")
	assert.NotNil(t, c.run("/data").Result)
}

func TestAJobReadsOnlyTheExperimentsThatItsInputHad(t *testing.T) {
	c, data := newSite(t, 0), overDays(spec("/data", 0), "mon", "tue", "wed", "thu")
	c.submitRuns(data[0], data[1], &job.Run{ID: "early", Spec: after("/early", "/data"), OutputDir: "/early"})
	c.submitRuns(data[2], &job.Run{ID: "late", Spec: after("/late", "/data"), OutputDir: "/late"})
	c.endRun("data-mon", job.TaskFinished)
	c.endRun("data-tue", job.TaskFinished)
	subset := c.lists[0]
	assert.Equal(t, []string{"data-mon", "data-tue"}, subset.Runs)
	assert.Equal(t, map[string]string{"/data/wed": "", "/early": subset.Dir}, c.reading())
	assert.Contains(t, subset.Dir, "/data/.subsets/")

	c.endRun("data-wed", job.TaskFinished)
	assert.Equal(t, "/data", c.reading()["/late"])
	require.ErrorContains(t, c.Apply(c.now, scheduler.Submit{Runs: data[3:]}), "job /late is reading the folder of /data")
	c.endRun("late", job.TaskFinished)
	c.submitRuns(data[3])
	assert.Equal(t, map[string]string{"/data/thu": "", "/early": subset.Dir}, c.reading())
}

func TestARunThatADependencyNamesIsKeptWhileItIsRead(t *testing.T) {
	c := newSite(t, 0)
	for _, model := range []string{"first", "second"} {
		c.pick(model)
		c.picked(job.TaskFinished)
	}
	test := after("/test", "/pick")
	test.Pinned = map[string]string{"/pick": "first"}
	c.submitRuns(&job.Run{ID: "test", Spec: test, OutputDir: "/test"})
	c.now = c.now.Add(2 * day)
	c.prune(job.Retention{For: day}, 100)
	assert.Equal(t, map[string]string{"/test": "first"}, c.reading())
	assert.NotNil(t, c.records.Run("first"))

	c.endRun("test", job.TaskFinished)
	c.now = c.now.Add(2 * day)
	c.prune(job.Retention{For: day}, 100)
	require.ErrorContains(t, c.trySubmit(test), "run first of /pick, which has been pruned")
}

func withTimeout(s job.Spec, seconds int) job.Spec {
	if s.RolloutTimeoutSeconds = seconds; s.Roles[0].Cmd == "sick" {
		return checked(s)
	}
	return s
}

func TestARolloutThatIsLateGoesBack(t *testing.T) {
	for cmd, why := range map[string]string{"sick": "was unhealthy", "crash": "failed", "unstartable": "cannot fetch"} {
		for _, gpus := range []int{2, 3} { // with two, an old instance has to give way
			t.Run(fmt.Sprint(cmd, gpus), func(t *testing.T) {
				c := up(t, gpus, checked(serviceSpec("v1", 2, 1)))
				first := c.run("/web").ID
				c.deploy(withTimeout(serviceSpec(cmd, 2, 1), 60))
				late := c.run("/web").ID
				c.seconds(30)
				c.restart()
				c.seconds(25)
				assert.Equal(t, late, c.run("/web").ID)

				c.seconds(20)
				assert.Equal(t, map[string]int{"v1": 2}, c.commands())
				assert.Equal(t, gpus-1, min(c.fewest, gpus-1))
				assert.Equal(t, job.Failed, c.records.Run(late).State())
				assert.Contains(t, c.records.Run(late).Result.Reason, why)
				c.restart()
				assert.Equal(t, first, c.run("/web").ID)
				assert.Contains(t, c.reason("/web"), "not ready within")
			})
		}
	}
}

func TestARolloutsTimeDoesNotRunOutWhileTheMasterIsAway(t *testing.T) {
	c := up(t, 0, checked(serviceSpec("v1", 1, 0)))
	c.deploy(withTimeout(serviceSpec("sick", 1, 0), 10))
	c.seconds(2)
	next := c.run("/web").ID
	c.step(msg.Disconnected{Why: "it is down"})
	c.pass(day)
	assert.Equal(t, next, c.run("/web").ID)
}

func TestAFirstStartThatIsLateKeepsTrying(t *testing.T) {
	c := newSite(t, 0)
	c.deploy(withTimeout(serviceSpec("sick", 1, 0), 10))
	c.seconds(30)
	assert.Contains(t, c.run("/web").RolloutFailure(), "not ready within")
	require.Len(t, c.tasks, 1)

	healthy := fromAgent(c.tasks[c.ids()[0]], job.TaskRunning)
	healthy.Healthy = new(true)
	c.step(healthy)
	assert.Empty(t, c.run("/web").RolloutFailure())
}

// again returns the retry of an experiment, which keeps its input.
func (c *site) again(id string) *job.Run {
	old := c.records.Run(id)
	return &job.Run{
		ID: id + "-again", SpecOf: id + "-again", Submission: old.Submission, Experiment: old.Experiment,
		Spec: old.Spec, Params: old.Params, OutputDir: old.OutputDir, After: old.After,
	}
}

// dataAgain runs /data anew, under /fresh, to its end.
func (c *site) dataAgain(days ...string) {
	runs := overDays(spec("/fresh", 0), days...)
	for _, run := range runs {
		run.Spec.ID = "/data"
	}
	c.submitRuns(runs...)
	for _, run := range runs {
		c.endRun(run.ID, job.TaskFinished)
	}
}

func TestExperimentsThatAreRetriedTogetherReadOneRunThoughTheyWereAdmittedApart(t *testing.T) {
	for mondays, want := range map[job.TaskState]string{job.TaskFailed: "", job.TaskFinished: "must read run data-mon of /data"} {
		c := newSite(t, 0)
		c.submitRuns(append(overDays(spec("/data", 0), "mon", "tue"), overDays(pairedTraining(), "mon", "tue")...)...)
		c.endRun("data-mon", job.TaskFinished)
		c.endRun("data-tue", job.TaskFailed)
		c.endRun("train-mon", mondays)
		c.dataAgain("mon", "tue")
		if want != "" {
			require.ErrorContains(t, c.Apply(c.now, scheduler.Submit{Runs: []*job.Run{c.again("train-tue")}}), want)
			continue
		}
		c.submitRuns(c.again("train-mon"), c.again("train-tue"))
		assert.Equal(t, map[string]string{"/train/mon": "/fresh/mon", "/train/tue": "/fresh/tue"}, c.reading())
	}
}

func TestExperimentsThatAreRetriedTogetherHaveTheSamePartners(t *testing.T) {
	c, days := newSite(t, 0), []string{"mon", "tue", "mon", "wed"}
	data, train := overDays(spec("/data", 0), days...), overDays(pairedTraining(), days...)
	data[2].ID, train[2].ID = "data-mon2", "train-mon2"
	for _, added := range [][]*job.Run{data[2:], train[2:]} {
		added[0].SpecOf, added[1].SpecOf = added[0].ID, added[0].ID
	}
	kill := func(id string) { require.NoError(t, c.Apply(c.now, scheduler.KillRuns{RunIDs: []string{id}})) }
	c.submitRuns(data[0], data[1], train[0], train[1])
	kill("train-mon")
	c.submitRuns(data[2], data[3], train[2], train[3])
	kill("train-mon2")
	c.seconds(2)

	c.submitRuns(c.again("train-mon"), c.again("train-mon2"))
	for _, id := range []string{"train-mon-again", "train-mon2-again"} {
		assert.Equal(t, []job.Input{{Run: "data-mon", Experiments: 4}}, c.records.Run(id).After, id)
	}
}

func TestARetriedExperimentReadsWhatOneThatWasAddedLaterHasRead(t *testing.T) {
	c, train := newSite(t, 0), overDays(after("/train", "/data"), "mon", "tue")
	c.submitRuns(overDays(spec("/data", 0), "mon")[0], train[0])
	c.endRun("data-mon", job.TaskFailed)
	c.dataAgain("mon")
	c.submitRuns(train[1])
	c.submitRuns(c.again("train-mon"))
	assert.Equal(t, map[string]string{"/train/mon": "/fresh", "/train/tue": "/fresh"}, c.reading())
}

func TestARetryKeepsAnInputThatSucceededThoughANewRunComesWithIt(t *testing.T) {
	c := newSite(t, 0)
	c.pick("first")
	c.picked(job.TaskFinished)
	c.submitRuns(&job.Run{ID: "second", Spec: spec("/pick", 0), OutputDir: "second"},
		&job.Run{ID: "test", Spec: after("/test", "/pick"), OutputDir: "/test", After: []job.Input{{Run: "first"}}})
	assert.Equal(t, []job.Input{{Run: "first"}}, c.run("/test").After)
}

func TestAJobThatRunsAfterAnyEndWaitsForTheListOfASweepThatFailed(t *testing.T) {
	c, pick := newSite(t, 0), after("/pick", "/data")
	c.holdLists, pick.AfterAny = true, true
	c.submitRuns(overDays(spec("/data", 0), "mon")[0], &job.Run{ID: "pick", Spec: pick, OutputDir: "/pick"})
	c.endRun("data-mon", job.TaskFailed)
	for _, problem := range []string{"the disk is full", ""} {
		assert.Empty(t, c.tasks)
		require.NoError(t, c.Apply(c.now, scheduler.Listed{List: c.lists[len(c.lists)-1], Problem: problem}))
		c.seconds(2)
		assert.Equal(t, job.Failed, c.run("/data").State())
	}
	assert.Equal(t, map[string]string{"/pick": "/data"}, c.reading())
}
