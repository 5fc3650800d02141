package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// zooKeeperJar is where Debian's package zookeeper has it.
const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// private writes a file that only its owner can read.
func (m *mesos) private(name, text string) string {
	path := filepath.Join(m.dir, name)
	require.NoError(m.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// startZooKeeper returns the address of a server whose /mesos only that user can read.
func (m *mesos) startZooKeeper(user, password string) string {
	require.FileExists(m.t, zooKeeperJar, "install Debian's package zookeeper")
	port := freePort(m.t)
	settings := m.private("zoo.cfg", fmt.Sprintf(
		"dataDir=%s/zookeeper\nclientPortAddress=127.0.0.1\nclientPort=%s\ntickTime=500\nadmin.enableServer=false\n", m.dir, port))
	start(m.t, exec.Command("java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-cp", zooKeeperJar,
		"org.apache.zookeeper.server.ZooKeeperServerMain", settings))

	address := "127.0.0.1:" + port
	conn, _, err := zk.Connect([]string{address}, 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(m.t, err)
	defer conn.Close()
	await(m.t, "ZooKeeper", func() bool {
		_, err = conn.Create("/mesos", nil, 0, zk.DigestACL(zk.PermAll, user, password))
		return err == nil
	}, func() string { return err.Error() })
	return address
}

// awaitLeader returns the master that has been elected, of those given.
func awaitLeader(t *testing.T, masters []*daemon) (leader *daemon, others []*daemon) {
	at := -1
	await(t, "an election", func() bool {
		at = slices.IndexFunc(masters, func(d *daemon) bool { return strings.Contains(d.stderr.String(), "Successfully recovered registrar") })
		return at >= 0
	})
	return masters[at], slices.Delete(slices.Clone(masters), at, at+1)
}

func TestANewLeaderCostsNoTask(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		m := newMesos(t)
		address := m.startZooKeeper("mesos", "hunter2")
		m.zk = "file://" + m.private("zk", "zk://mesos:hunter2@"+address+"/mesos")
		var masters []*daemon
		for range 3 {
			masters = append(masters, m.startMaster("--zk="+m.zk, "--quorum=2", "--zk_session_timeout=4secs"))
		}
		leader, others := awaitLeader(t, masters)

		viaZK, viaList := m.cluster(m.zk), m.cluster(others[0].address+","+leader.address+","+others[1].address)
		viaZK.addSimulatedAgent("localhost", agentGPUs{count: 4})
		s, listed := viaZK.serve(), viaList.serve()
		during, after := startTwo(t, s)
		listed.submit(viaList.app("/listed", untilReleased, 1))
		third := listed.awaitRunning("/listed")

		leader.stop(syscall.SIGKILL)
		finish(t, during)
		assertFinishedOnce(t, s, during)
		for _, c := range []*cluster{viaZK, viaList} {
			report := c.run(append([]string{"doctor"}, c.flags...)...).expect(0)
			assert.NotContains(t, report.stdout.String()+report.stderr.String()+s.stderr.String(), "hunter2")
		}
		finish(t, third)
		assertFinishedOnce(t, listed, third)

		// A leader that hangs closes no connection.
		leader.restart()
		hung, _ := awaitLeader(t, others)
		leader.awaitOutput("Joining the ZK group|has entered the contest")
		require.NoError(t, hung.cmd.Process.Signal(syscall.SIGSTOP))
		defer hung.stop(syscall.SIGKILL)
		finish(t, after)
		assertFinishedOnce(t, s, after)
		assert.Contains(t, s.stderr.String(), "has been elected in its place")

		wrong := tfmesos(t, viaZK.dir, []string{"MESOS_MASTER=zk://mesos:wrong@" + address + "/mesos"}, "doctor").expect(3)
		assert.Contains(t, wrong.stdout.String(), `ZooKeeper refused the credential of user "mesos"`)
	})
}

// post sends the master a request, and returns its answer.
func (m *mesos) post(path, contentType, body string) string {
	m.t.Helper()
	res, err := http.Post("http://"+m.master.address+path, contentType, strings.NewReader(body))
	require.NoError(m.t, err)
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	require.NoError(m.t, err)
	require.Less(m.t, res.StatusCode, 300, "%s", answer)
	return string(answer)
}

func (m *mesos) operate(call string, args ...any) string {
	m.t.Helper()
	return m.post("/api/v1", "application/json", fmt.Sprintf(call, args...))
}

func TestAnAgentGoingIntoMaintenanceGetsNoNewWork(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newCluster(t, onMesos, agentGPUs{count: 2})
		id := c.mesos.agents[0].awaitOutput(`given agent ID (\S+)`)[1]
		c.mesos.operate(`{"type": "DRAIN_AGENT", "drain_agent": {"agent_id": {"value": %q}}}`, id)
		s := c.serve()
		s.submit(c.app("/running", untilReleased, 1))
		s.awaitReason("/running", "in Mesos, until an operator's REACTIVATE_AGENT")
		await(t, "the drain to end", func() bool { return strings.Contains(c.mesos.operate(`{"type": "GET_AGENTS"}`), `"DRAINED"`) })
		c.mesos.operate(`{"type": "REACTIVATE_AGENT", "reactivate_agent": {"agent_id": {"value": %q}}}`, id)
		running := s.awaitRunning("/running")

		const schedule = `{"type": "UPDATE_MAINTENANCE_SCHEDULE", "update_maintenance_schedule": {"schedule": {"windows": [%s]}}}`
		c.mesos.operate(schedule, fmt.Sprintf(`{"machine_ids": [{"hostname": "localhost", "ip": "127.0.0.1"}], `+
			`"unavailability": {"start": {"nanoseconds": %d}}}`, time.Now().Add(time.Hour).UnixNano()))
		s.submit(c.app("/waiting", "true", 1))
		s.awaitReason("/waiting", "scheduled for maintenance from")
		accepted := func() bool {
			return strings.Contains(c.mesos.operate(`{"type": "GET_MAINTENANCE_STATUS"}`), `"ACCEPT"`)
		}
		assert.False(t, accepted())
		finish(t, running)
		assertFinishedOnce(t, s, running)
		await(t, "the inverse offer to be accepted", accepted)
		c.mesos.operate(schedule, "")
		assert.Equal(t, 1, s.result("/waiting", client.Succeeded).Tasks[0].Number)
	})
}

func TestARemovedFrameworkRunsItsTasksAgainUnderANewID(t *testing.T) {
	on(t, onlyMesos, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(c.app("/job", untilReleased, 1))
		job := s.awaitRunning("/job")
		id := s.awaitOutput(`as framework ([\w-]+)`)[1]
		c.mesos.post("/teardown", "application/x-www-form-urlencoded", "frameworkId="+id)

		s.awaitOutput("the master has removed framework " + id)
		s.awaitJob("/job", "to run again", func(job client.Job) bool {
			return job.Tasks[0].Number == 2 && job.Tasks[0].State == client.TaskRunning
		})
		release(t, job.OutputDir)
		assert.Equal(t, "framework-removed", s.result("/job", client.Succeeded).Tasks[0].Earlier[0].Cause)
	})
}

func TestTwoSchedulersDoNotShareAFramework(t *testing.T) {
	on(t, onlyMesos, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		refused := func(c *cluster, code int, words string) {
			t.Helper()
			second := c.run(append([]string{"serve", "--listen", "127.0.0.1:" + freePort(t)}, c.flags...)...)
			assert.Contains(t, second.expect(code).stderr.String(), words)
		}
		first := c.serve()
		first.submit(c.app("/job", untilReleased, 1))
		job := first.awaitRunning("/job")
		refused(c, 2, "is in use by another tfmesos")

		copied := c.mesos.cluster(c.mesos.master.address)
		mustRun(t, "cp", "-a", filepath.Join(c.dir, "tfmesos-data"), copied.dir)
		refused(copied, 3, c.dir+"/tfmesos-data) is connected as framework")
		assert.Equal(t, 1, strings.Count(first.stderr.String(), "subscribed to"))

		second := copied.serve("--take-over")
		assert.Contains(t, first.expect(3).stderr.String(), "another scheduler has subscribed with this framework's id")
		refused(c, 2, "this folder is out of date")
		finish(t, job)
		assertFinishedOnce(t, second, job)
	})
}
