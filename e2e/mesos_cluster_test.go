package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// mesos is a real master and its agents.
type mesos struct {
	t      testing.TB
	dir    string
	master *daemon
	agents []*daemon
	// zk is how agents find the master, if not by its address.
	zk string
	// next is where the next daemon starts.
	next site
}

// site is a daemon's surroundings. The zero value is plain loopback.
type site struct {
	ip string
	// enter is a command that runs the daemon's.
	enter   []string
	env     []string
	prepare func(workDir string)
	// docker is the program in binDir that an agent calls as Docker's client, if not the executor.
	docker string
}

// daemon is a master or an agent, which can be started again as it was.
type daemon struct {
	*process
	address string
	command func() *exec.Cmd
}

func (d *daemon) restart() { d.process = start(d.t, d.command()) }

// awaitRegistration waits for a new agent to join its master. An agent inspects every Mesos container of
// the shared engine as it starts, and exits if another cluster removes one meanwhile. It then starts again.
func (d *daemon) awaitRegistration() {
	d.t.Helper()
	for d.awaitOutput(`Registered with master|(Docker ps batch failed.*No such)`)[1] != "" {
		d.wait()
		d.restart()
	}
}

func mesosProgram(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("MESOS_BIN")
	if dir == "" {
		t.Skip("no real Mesos: run make e2e-mesos MESOS_BIN=DIR")
	}
	for _, path := range []string{filepath.Join(dir, name), filepath.Join(dir, "sbin", name)} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	t.Fatalf("MESOS_BIN is %s, which holds no %s", dir, name)
	return ""
}

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func (m *mesos) startDaemon(command func(flags ...string) *exec.Cmd) *daemon {
	at, port := m.next, freePort(m.t)
	ip, workDir := cmp.Or(at.ip, "127.0.0.1"), filepath.Join(m.dir, port)
	if at.prepare != nil {
		at.prepare(workDir)
	}
	d := &daemon{address: ip + ":" + port, command: func() *exec.Cmd {
		cmd := command("--ip="+ip, "--port="+port, "--work_dir="+workDir)
		// Mesos reads every MESOS_ variable as a flag.
		cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}, at.env...)
		return cmd
	}}
	d.process = start(m.t, d.command())
	return d
}

func startMesos(t testing.TB, flags ...string) *mesos {
	t.Helper()
	m := newMesos(t)
	m.startMaster(flags...)
	return m
}

// newMesos returns a cluster with no master yet.
func newMesos(t testing.TB) *mesos {
	t.Helper()
	mesosProgram(t, "mesos-master")
	needDocker(t)
	require.Zero(t, os.Geteuid(), "Mesos agents need root")

	m := &mesos{t: t, dir: scratch(t)}
	t.Cleanup(m.removeContainers)
	return m
}

func (m *mesos) startMaster(flags ...string) *daemon {
	program, hostname := mesosProgram(m.t, "mesos-master"), cmp.Or(m.next.ip, "127.0.0.1")
	m.master = m.startDaemon(func(common ...string) *exec.Cmd {
		return exec.Command(program, slices.Concat(common, []string{"--hostname=" + hostname}, flags)...)
	})
	return m.master
}

// cluster returns a user's view of it, with a working folder of its own. The agents share its output root, unless it is copying.
func (m *mesos) cluster(master string, flags ...string) *cluster {
	dir := scratch(m.t)
	flags = append([]string{"--master", master, "--output-root", filepath.Join(dir, "tfmesos-output")}, flags...)
	return &cluster{t: m.t, kind: onMesos, dir: dir, mesos: m, flags: flags}
}

var agentsStarted atomic.Int32

// addAgent starts an agent, and returns once the master has it.
func (m *mesos) addAgent(hostname, resources, attributes string, more ...string) {
	m.t.Helper()
	// Tests ask for the first range by number. Other ports come from the second, which no agent of a parallel test has.
	named, own := 21000+100*len(m.agents), 22000+50*(agentsStarted.Add(1)%80)
	ports := fmt.Sprintf("ports:[%d-%d,%d-%d]", named, named+99, own, own+49)
	flags := []string{"--containerizers=docker,mesos", "--resources=disk:1000;" + ports + ";" + resources}
	if attributes != "" {
		flags = append(flags, "--attributes="+attributes)
	}
	m.startAgent(hostname, append(flags, more...))
}

// startAgent adds to the given flags only those that let agents share this machine.
func (m *mesos) startAgent(hostname string, given []string) {
	m.t.Helper()
	program := mesosProgram(m.t, "mesos-agent")
	dir := filepath.Join(m.dir, hostname)
	flags := []string{
		"--master=" + cmp.Or(m.zk, m.master.address), "--hostname=" + hostname, "--docker=" + filepath.Join(binDir, cmp.Or(m.next.docker, "tfmesos-executor")),
		"--launcher=posix", "--no-systemd_enable_support", "--registration_backoff_factor=10ms",
		"--runtime_dir=" + dir + "/run", "--fetcher_cache_dir=" + dir + "/cache", "--docker_store_dir=" + dir + "/store",
		"--no-docker_kill_orphans", // the engine is shared
	}
	flags, enter := append(flags, given...), m.next.enter
	agent := m.startDaemon(func(common ...string) *exec.Cmd {
		// The executor makes any engine readable to Mesos, and finds the stand-in for docker on this PATH.
		path := []string{"env", "PATH=" + binDir + ":" + os.Getenv("PATH")}
		// An agent refuses to start where cgroup v2 is mounted beside v1.
		argv := slices.Concat(withMounts("if mountpoint -q /sys/fs/cgroup/unified; then umount /sys/fs/cgroup/unified; fi"), path, enter, []string{program}, common, flags)
		return exec.Command(argv[0], argv[1:]...)
	})
	m.agents = append(m.agents, agent)
	agent.awaitRegistration()
}

// These scripts make a mount namespace look like a host with one version of cgroups.
const (
	onlyCgroupV1 = `umount --all --types cgroup2`
	// The options are shared by every mount of v2, so they must stay as they are.
	onlyCgroupV2 = `options=$(findmnt --first-only --noheadings --types cgroup2 --output FS-OPTIONS || echo rw)
		umount --recursive /sys/fs/cgroup
		mount --types cgroup2 --options "$options" cgroup2 /sys/fs/cgroup`
)

// withMounts returns a command that runs the script in a new mount namespace, and then becomes its own arguments.
func withMounts(script string) []string {
	return []string{"unshare", "--mount", "--propagation=private", "sh", "-ec", script + "\n" + `exec "$@"`, "-"}
}

// masterState is the part of /state that the tests read.
type masterState struct {
	Frameworks []struct {
		Tasks []struct{ ID, State string }
	}
}

// state returns the master's /state, parsed and as text.
func (m *mesos) state() (masterState, string) {
	m.t.Helper()
	res, err := http.Get("http://" + m.master.address + "/state")
	require.NoError(m.t, err)
	defer res.Body.Close()
	var text json.RawMessage
	require.NoError(m.t, json.NewDecoder(res.Body).Decode(&text))
	var state masterState
	require.NoError(m.t, json.Unmarshal(text, &state))
	return state, string(text)
}

// containers returns this cluster's containers, which are those that mount one of its sandboxes.
func (m *mesos) containers(flags ...string) []string {
	list, err := exec.Command("docker", append([]string{"ps", "--no-trunc", "--format", "{{.ID}} {{.Mounts}}"}, flags...)...).Output()
	require.NoError(m.t, err)
	var ids []string
	for line := range strings.Lines(string(list)) {
		if id, mounts, _ := strings.Cut(line, " "); strings.Contains(mounts, m.dir+"/") {
			ids = append(ids, id)
		}
	}
	return ids
}

// removeContainers does what agents would do hours later.
func (m *mesos) removeContainers() {
	if ids := m.containers("--all"); len(ids) > 0 {
		require.NoError(m.t, exec.Command("docker", append([]string{"rm", "--force", "--volumes"}, ids...)...).Run())
	}
}
