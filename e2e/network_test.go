package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

var buildWebServer = sync.OnceValue(func() error {
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w", "-o", filepath.Join(binDir, "server"), "./testdata/server")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// webServer returns the path of testdata/server, built.
func webServer(t testing.TB) string {
	require.NoError(t, buildWebServer())
	return filepath.Join(binDir, "server")
}

// webApp returns a job that fetches the server and runs it on the ports, with a quick health check of its first.
func (c *cluster) webApp(id, ports string) app {
	return c.app(id, `env | grep ^PORT | sort; exec "$MESOS_SANDBOX/server" `+ports, 0).
		with("fetch", []app{{"uri": webServer(c.t), "executable": true}}).
		with("healthChecks", []app{{"protocol": "HTTP", "path": "/health", "intervalSeconds": 0.2, "maxConsecutiveFailures": 2}}).
		with("backoffSeconds", 0).with("tfmesos.check", "off")
}

func dockerSays(t testing.TB, args ...string) string {
	t.Helper()
	out, err := exec.Command("docker", args...).CombinedOutput()
	require.NoError(t, err, "docker %q: %s", args, out)
	return strings.TrimSpace(string(out))
}

// dockerNetwork makes a network, and returns its name and this machine's address on it.
func dockerNetwork(t testing.TB) (name, hostIP string) {
	needDocker(t)
	name = fmt.Sprintf("tfmesos-e2e-%d", os.Getpid())
	dockerSays(t, "network", "create", name)
	t.Cleanup(func() {
		// A container outlives its task by a moment.
		await(t, "the network to be removed", func() bool { return exec.Command("docker", "network", "rm", name).Run() == nil })
	})
	return name, dockerSays(t, "network", "inspect", "--format", "{{(index .IPAM.Config 0).Gateway}}", name)
}

func hasDefaultBridge() bool {
	return exec.Command("docker", "network", "inspect", "bridge").Run() == nil
}

// fetchPage returns the page, or what went wrong.
func fetchPage(address, path string) string {
	res, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: giveUp}).Get("http://" + address + path)
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	page, _ := io.ReadAll(res.Body)
	return string(page)
}

func askOverUDP(t testing.TB, address string) string {
	conn, err := net.Dial("udp", address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(giveUp)))
	_, err = conn.Write([]byte("?"))
	require.NoError(t, err)
	answer := make([]byte, 512)
	n, err := conn.Read(answer)
	require.NoError(t, err)
	return string(answer[:n])
}

// awaitHealthy returns the job's first task once the attempt with this number is healthy.
func (s *server) awaitHealthy(id string, attempt int) client.Task {
	s.t.Helper()
	return s.awaitJob(id, fmt.Sprint("to be healthy in attempt ", attempt), func(job client.Job) bool {
		task := job.Tasks[0]
		return task.Number == attempt && task.Healthy != nil && *task.Healthy
	}).Tasks[0]
}

// assertReplacedWhenSick makes the task fail its HTTP check, and waits for its healthy replacement.
func assertReplacedWhenSick(t *testing.T, s *server, id string, sick client.Task) {
	t.Helper()
	require.Equal(t, sick.ID, fetchPage(sick.Endpoints[0].Address, "/sicken"))
	task := s.awaitHealthy(id, sick.Number+1)
	ended := task.Earlier[len(task.Earlier)-1]
	assert.Equal(t, client.TaskFailed, ended.State)
	assert.Equal(t, "unhealthy", ended.Cause)
	assert.Regexp(t, `killed because the HTTP health check of /health on port \d+ failed \d times in a row: the answer was 503`, ended.Reason)
	assert.Equal(t, task.ID, fetchPage(task.Endpoints[0].Address, "/"))
}

func TestAnUnhealthyTaskIsReplaced(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		s := c.serve()
		s.submit(c.webApp("/web", "$PORT_HTTP").
			with("portDefinitions", []app{{"name": "http"}}).
			with("readinessChecks", []app{{"portName": "http"}}))
		assertReplacedWhenSick(t, s, "/web", s.awaitHealthy("/web", 1))
		assert.Regexp(t, `attempt 1 on \S+ ended failed: The task was killed because the HTTP health check`, s.run("status", "/web").expect(0).stdout.String())

		s.submit(c.app("/never-well", "sleep 1000", 0).with("tfmesos", app{"lostRetries": 1, "check": "off"}).with("backoffSeconds", 0).
			with("healthChecks", []app{{"protocol": "MESOS_TCP", "delaySeconds": 0, "gracePeriodSeconds": 0, "maxConsecutiveFailures": 1}}))
		assert.Regexp(t, `the TCP health check of port \d+ failed: nothing listens on 127.0.0.1:\d+ \(attempt 2\)`, s.result("/never-well", client.Failed).Reason)
	})
}

func TestContainersOnNetworksOfTheirOwn(t *testing.T) {
	for _, kind := range inContainers {
		t.Run(kind, func(t *testing.T) {
			if kind == onMesos {
				mesosProgram(t, "mesos-agent")
			}
			network, hostIP := dockerNetwork(t)
			var c *cluster
			if kind == onMesos {
				c = newMesosCluster(t)
				c.mesos.next.ip = hostIP
				c.addSimulatedAgent("localhost", agentGPUs{count: 1})
				c.copying() // so the task needs the server, which is on loopback
			} else {
				c = newCluster(t, kind, agentGPUs{count: 1})
			}
			s := c.serve()
			s.submit(
				c.webApp("/named", "80 53 9000 $PORT3").with("gpus", 1).with("tfmesos.check", nil).
					with("networks", []app{{"mode": "container", "name": network}}).
					with("container.portMappings", []app{
						{"containerPort": 80, "hostPort": 0, "name": "http"}, {"containerPort": 53, "hostPort": 21053, "protocol": "udp,tcp"},
						{"containerPort": 9000}, {"hostPort": 0},
					}),
				c.webApp("/bridged", "80").with("container.docker.network", "BRIDGE").with("container.docker.portMappings", []app{{"containerPort": 80}}),
				c.app("/nowhere", "true", 0).with("container.docker.network", "USER").with("ipAddress", app{"networkName": "no-such-network"}),
			)

			task := s.awaitHealthy("/named", 1)
			require.Len(t, task.Endpoints, 4)
			require.Len(t, task.Ports, 3)
			assert.Len(t, task.Report.Nodes, 1, "it has its GPU")
			for _, e := range task.Endpoints {
				assert.Equal(t, task.ID, fetchPage(e.Address, "/"), "%+v", e)
			}
			assert.Equal(t, task.ID, askOverUDP(t, task.Endpoints[1].Address))
			assert.Equal(t, task.IP+":9000", task.Endpoints[2].Address)
			assert.NotEqual(t, hostIP, task.IP)
			assert.Equal(t, task.ID, fetchPage(s.run("forward", "/named", "0:http").awaitOutput(`http://(\S+)/\n`)[1], "/"))
			assert.Subset(t, strings.Fields(s.stdout("/named")), []string{
				fmt.Sprint("PORT_HTTP=", task.Ports[0]), fmt.Sprint("PORT_80=", task.Ports[0]), "PORT1=21053", "PORT2=9000",
			})
			assert.Regexp(t, `worker:0 +healthy +`+task.IP+` +http +`+task.Endpoints[0].Address+` -> 80/tcp`, s.run("status", "/named").expect(0).stdout.String())

			assertNoNetwork(t, s, "/nowhere", "network no-such-network not found; create it on every agent")
			if hasDefaultBridge() {
				bridged := s.awaitHealthy("/bridged", 1)
				assert.Equal(t, bridged.ID, fetchPage(bridged.Endpoints[0].Address, "/"))
			} else {
				assertNoNetwork(t, s, "/bridged", "bridge")
			}

			if kind == onMesos {
				// An agent that dies before it has recorded a container loses the task.
				c.mesos.agents[0].awaitOutput(`Checkpointing pid \d+ to '[^']*/named\.`)
				c.mesos.agents[0].stop(syscall.SIGKILL)
				c.mesos.agents[0].restart()
				c.mesos.agents[0].awaitOutput("Re-registered with master")
			}
			assertReplacedWhenSick(t, s, "/named", task)
			s.run("kill", "/named", "/bridged").expect(0)
		})
	}
}

func assertNoNetwork(t *testing.T, s *server, id, says string) {
	t.Helper()
	task := s.result(id, client.Failed).Tasks[0]
	assert.Equal(t, "no-network", task.Cause, task.Reason)
	assert.Contains(t, task.Reason, says)
	assert.Empty(t, task.Earlier, "another attempt would fail in the same way")
}

func TestAnAgentOnLoopbackIsOutOfANetworksReach(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		mesosProgram(t, "mesos-agent")
		network, _ := dockerNetwork(t)
		c := newCluster(t, onMesos, agentGPUs{count: 1})
		s := c.serve()
		s.submit(c.app("/a", "true", 0).with("networks", []app{{"name": network}}))
		assertNoNetwork(t, s, "/a", "give the agent an --ip that is not loopback")
	})
}

func TestANetworkWithNoRouteToTheAgent(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		mesosProgram(t, "mesos-agent")
		open, hostIP := dockerNetwork(t)
		closed := open + "-closed"
		dockerSays(t, "network", "create", "--opt", "com.docker.network.bridge.inhibit_ipv4=true", closed) // the host gets no address on it
		t.Cleanup(func() { dockerSays(t, "network", "rm", closed) })
		c := newMesosCluster(t)
		c.mesos.next.ip = hostIP
		c.addSimulatedAgent("localhost", agentGPUs{count: 1})
		s := c.serve()
		s.submit(c.app("/a", "true", 0).with("networks", []app{{"name": closed}}))
		assertNoNetwork(t, s, "/a", "dial tcp "+hostIP)
	})
}

func TestAcceptedResourceRoles(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		c.mesos.addAgent("localhost", "cpus:2;mem:4096;cpus(ml):1;mem(ml):2048;ports(ml):[27000-27009]", "")
		s := c.serve("--role", "ml")
		accepting := func(id string, cpus float64, roles ...string) app {
			return c.app(id, untilReleased, 0).with("cpus", cpus).with("acceptedResourceRoles", roles)
		}

		s.submit(accepting("/too-big", 1.5, "ml"))
		s.awaitReason("/too-big", "it has 3 CPUs, with 1 free")
		s.awaitReason("/too-big", `only resources of the acceptedResourceRoles ["ml"] count`)

		// The reserved job fits only if the unreserved one has left the reservation alone.
		s.submit(accepting("/unreserved", 1.5, "*"))
		unreserved := s.awaitRunning("/unreserved")
		s.submit(accepting("/reserved", 0.9, "ml"))
		assert.Less(t, unreserved.Tasks[0].Ports[0], 27000)
		assert.GreaterOrEqual(t, s.awaitRunning("/reserved").Tasks[0].Ports[0], 27000)

		foreign := s.run(append([]string{"submit"}, c.files(accepting("/foreign", 0.4, "slave_public"))...)...).expect(0)
		assert.Contains(t, foreign.stderr.String(), `acceptedResourceRoles ["slave_public"] ignored`)
		s.awaitRunning("/foreign")
	})
}

// An agent that dies just after a launch may come back without the task, whose container then runs on for a while.
func TestAPortThatALostContainerStillHasFailsNoJob(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		network, hostIP := dockerNetwork(t)
		c.mesos.next.ip = hostIP
		c.addSimulatedAgent("localhost", agentGPUs{count: 1})
		s, agent := c.serve(), c.mesos.agents[0]
		s.submit(c.webApp("/named", "80").with("networks", []app{{"mode": "container", "name": network}}).
			with("container.portMappings", []app{{"containerPort": 80, "hostPort": 21080}}))
		s.awaitHealthy("/named", 1)
		agent.awaitOutput(`Checkpointing pid \d+ to '[^']*/named\.`)
		agent.stop(syscall.SIGKILL)
		records, err := filepath.Glob(filepath.Join(c.mesos.dir, "*/meta/slaves/latest/frameworks/*/executors/named.*/runs/latest/pids/forked.pid"))
		require.NoError(t, err)
		require.Len(t, records, 1)
		require.NoError(t, os.Remove(records[0]))
		agent.restart()

		task := s.awaitHealthy("/named", 2)
		assert.Equal(t, client.TaskLost, task.Earlier[0].State)
		assert.Equal(t, task.ID, fetchPage(task.Endpoints[0].Address, "/"))
		s.run("kill", "/named").expect(0)
	})
}
