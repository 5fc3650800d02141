package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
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

var (
	kills    = flag.Int("kills", 5, "how many processes TestRandomKills kills; it runs four jobs for each")
	killSeed = flag.Uint64("kill-seed", 1, "the seed of TestRandomKills")
)

const jobsPerKill = 4

// keepRecord is a command that adds "JOB ATTEMPT GPUS" to a file that all tasks share, ten times a second while it runs.
const keepRecord = `for i in $(seq %d); do echo "$MARATHON_APP_ID $TFMESOS_ATTEMPT $NV_GPU" >> /record/gpus; sleep 0.1; done; ` +
	`echo "$MARATHON_APP_ID" >> /record/ends`

// heldTwice returns the lines of a record with which a task used a GPU again after another one had.
func heldTwice(record string) (clashes []string) {
	holder, replaced := map[string]string{}, map[string]bool{}
	for line := range strings.Lines(record) {
		fields := strings.Fields(line)
		task := fields[0] + " " + fields[1]
		for gpu := range strings.SplitSeq(fields[2], ",") {
			if replaced[task+gpu] {
				clashes = append(clashes, strings.TrimSpace(line))
			}
			if holder[gpu] != task {
				replaced[holder[gpu]+gpu], holder[gpu] = true, task
			}
		}
	}
	return clashes
}

func TestARecordShowsAGPUHeldTwice(t *testing.T) {
	assert.Empty(t, heldTwice("/a 1 x,y\n/b 1 z\n/a 1 x,y\n/a 2 y\n/b 1 z\n"))
	assert.Equal(t, []string{"/a 1 x,y"}, heldTwice("/a 1 x,y\n/b 1 y\n/a 1 x,y\n"))
}

// victim is a process that can be killed, and started again.
type victim struct {
	kind    string
	stop    func()
	restart func()
}

func (s *server) victims() []victim {
	of := func(kind string, d *daemon) victim {
		return victim{kind, func() { d.stop(syscall.SIGKILL) }, d.restart}
	}
	all := []victim{{"scheduler", func() { s.stop(syscall.SIGKILL) }, s.restart}, of("master", s.cluster.mesos.master)}
	for _, agent := range s.cluster.mesos.agents {
		all = append(all, of("agent", agent))
	}
	return all
}

// checkResults returns how many jobs have ended, and fails if one has vanished or has changed its result.
func (s *server) checkResults(results map[string]client.JobState, submitted int) int {
	list, err := s.api.Jobs(s.t.Context())
	require.NoError(s.t, err)
	require.Len(s.t, list.Jobs, submitted)
	for _, job := range list.Jobs {
		if result, ended := results[job.ID]; ended {
			require.Equal(s.t, result, job.State, job.ID)
		} else if job.State.Ended() {
			results[job.ID] = job.State
			assert.Equal(s.t, client.Succeeded, job.State, "%s: %s", job.ID, job.Reason)
		}
	}
	return len(results)
}

func TestRandomKills(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t, quickPings...)
		for i, scalar := range []bool{false, true, true} {
			c.addSimulatedAgent(fmt.Sprint("agent-", i), agentGPUs{4, scalar})
		}
		s, dir := c.serve("--unreachable-timeout", "2s"), scratch(t)
		record := func() string {
			text, _ := os.ReadFile(filepath.Join(dir, "gpus")) // the first task makes it
			return string(text)
		}
		random, victims := rand.New(rand.NewPCG(*killSeed, 0)), s.victims()
		upTo := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }

		results, killed, submitted := map[string]client.JobState{}, map[string]int{}, 0
		for left := *kills; left > 0; {
			chosen := random.Perm(len(victims))[:min(left, 1+random.IntN(2))]
			var batch []app
			for range jobsPerKill * len(chosen) {
				submitted++
				batch = append(batch, c.app(fmt.Sprint("/job-", submitted), fmt.Sprintf(keepRecord, 5+random.IntN(25)), 1+random.IntN(2)).
					with("mem", 64).with("container.volumes", []app{{"hostPath": dir, "containerPath": "/record", "mode": "RW"}}))
			}
			s.submit(batch...)
			// So that the kills fall among launches and running tasks, and not on a cluster that is still down.
			await(t, "a job of the batch to start", func() bool { return strings.Contains(record(), batch[0]["id"].(string)+" ") })
			for _, i := range chosen {
				upTo(time.Second)
				victims[i].stop()
				killed[victims[i].kind]++
				left--
			}
			for _, i := range chosen {
				upTo(time.Second)
				victims[i].restart()
			}
			s.checkResults(results, submitted)
		}

		await(t, "every job to end", func() bool { return s.checkResults(results, submitted) == submitted },
			func() string { return s.run("ls").expect(0).stdout.String() })
		await(t, "every container to end, and every GPU to be free", func() bool { return len(c.mesos.containers()) == 0 && len(s.holders()) == 0 },
			func() string { return fmt.Sprint(c.mesos.containers(), s.holders()) })
		s.stop(syscall.SIGKILL)
		s.restart()
		s.checkResults(results, submitted)
		assert.Empty(t, heldTwice(record()))
		ends := read(t, dir, "ends")
		for id := range results {
			assert.Contains(t, ends, id+"\n")
		}
		t.Logf("seed %d: %d jobs through the kills %v; commands that reached their end: %d; lines in the record: %d",
			*killSeed, len(results), killed, strings.Count(ends, "\n"), strings.Count(record(), "\n"))
	})
}
