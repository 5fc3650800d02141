package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// machines gives each of several programs a mount namespace, in which it sees none of the others' folders.
type machines map[string]string

func (m machines) enter(name string) []string {
	var script []string
	for other, dir := range m {
		if other != name {
			script = append(script, "mount --types tmpfs --options ro none "+dir)
		}
	}
	return withMounts(strings.Join(script, "\n"))
}

func (m machines) tfmesos(t *testing.T, name string, args ...string) *process {
	argv := slices.Concat(m.enter(name), []string{filepath.Join(binDir, "tfmesos")}, args)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = m[name]
	return start(t, cmd)
}

func TestATrainingSurvivesItsAgentWithNoSharedFolder(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		m := startMesos(t, quickPings...)
		top, apart := m.dir, machines{"laptop": scratch(t), "server": scratch(t), "a": filepath.Join(m.dir, "a"), "b": filepath.Join(m.dir, "b")}
		require.NoError(t, errors.Join(os.Mkdir(apart["a"], 0o755), os.Mkdir(apart["b"], 0o755)))
		c := m.cluster(m.master.address)
		for _, host := range []string{"a", "b"} {
			m.dir, c.dir, m.next.enter = apart[host], apart[host], apart.enter(host)
			c.addSimulatedAgent(host, agentGPUs{count: 1})
		}
		m.dir, c.dir = top, apart["laptop"]
		s := &server{cluster: c, process: apart.tfmesos(t, "server", "serve", "--listen", "127.0.0.1:0", "--master", m.master.address, "--unreachable-timeout", "0s")}
		url := s.awaitOutput(`listening on (http://[\d.:]+)`)[1]
		s.api, _ = client.New(url)
		laptop := func(args ...string) *process {
			return apart.tfmesos(t, "laptop", append(args, "--server", url)...).expect(0)
		}
		python, _ := needTensorFlow(t)
		epochsOf := func(file string) string {
			const load = "import sys, keras; print(int(keras.models.load_model(sys.argv[1]).optimizer.iterations))"
			return start(t, exec.Command(python, "-c", load, filepath.Join(c.dir, file))).expect(0).stdout.String()
		}

		require.NoError(t, os.Mkdir(filepath.Join(c.dir, "code"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(c.dir, "code", "resume.py"), []byte(read(t, "testdata", "resume.py")), 0o644))
		train := c.app("/train", "python resume.py", 1).withTensorFlow(t).with("env.EPOCHS", "100").with("mem", 2048).with("user", "nobody")
		laptop("submit", "--upload", "code", c.files(train)[0])
		await(t, "its loss to show", func() bool { return strings.Contains(laptop("status", "/train").stdout.String(), "loss") })
		await(t, "a checkpoint on the server", func() bool { return strings.Contains(laptop("outputs", "/train").stdout.String(), "model.keras") })

		first := s.awaitRunning("/train").Tasks[0].Host
		m.agents[strings.Index("ab", first)].stop(syscall.SIGKILL)
		m.removeContainers()
		laptop("wait", "/train")
		assert.Regexp(t, `^starts after epoch [1-9]\d? on [^`+first+`]\n$`, laptop("logs", "/train").stdout.String())
		laptop("outputs", "/train", "first")
		assert.Equal(t, "100\n", epochsOf("first/model.keras"))

		assert.Contains(t, laptop("rerun", "/train", "--resume", "--set", "EPOCHS=110", "--wait").stdout.String(), "starts after epoch 100 ")
		laptop("cp", "/train:model.keras", "second.keras")
		assert.Equal(t, "110\n", epochsOf("second.keras"))
	})
}

func TestALogOutlivesAnAgentThatDiesUnderItsTask(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t, quickPings...)
		c.addSimulatedAgent("first", agentGPUs{})
		s := c.serve()
		s.submit(c.unchecked("/train", "echo epoch 1; echo warning >&2; sleep 600"))
		job := s.awaitRunning("/train")
		awaitFile(t, filepath.Dir(job.OutputDir), ".tfmesos", filepath.Base(job.OutputDir), "tfmesos", "."+job.Run+".0.1.live")

		c.mesos.agents[0].stop(syscall.SIGKILL)
		s.awaitReason("/train", "unreachable")
		assert.Equal(t, "epoch 1\ntfmesos: the server's copy of this stdout ends here, and the agent on first does not give the rest\n", s.stdout("/train"))
	})
}
