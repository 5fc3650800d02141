package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/client"
)

// doctorFails returns the report of a doctor that cannot get in.
func (c *cluster) doctorFails(env []string, flags ...string) string {
	c.t.Helper()
	return tfmesos(c.t, c.dir, env, slices.Concat([]string{"doctor", "--master", c.mesos.master.address}, flags)...).expect(3).stdout.String()
}

func (c *cluster) appOn(host, id, cmd string, gpus int) app {
	return c.app(id, cmd, gpus).with("constraints", [][]string{{"hostname", "IS", host}})
}

func TestMesosWithAuthentication(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		m := newMesos(t)
		locked := func(flag, name, secret string) []string {
			file := m.private(name, fmt.Sprintf(`{"credentials": [{"principal": "ml", "secret": %q}]}`, secret))
			return []string{"--authenticate_http_readonly", "--authenticate_http_readwrite", flag + "=" + file}
		}
		m.startMaster(append(locked("--credentials", "master.json", "hunter2"), "--authenticate_http_frameworks", "--http_framework_authenticators=basic")...)
		c := m.cluster(m.master.address, "--principal", "ml", "--secret-file", m.private("secret", "hunter2\n"))
		gpus := c.simulate("same", 1)
		locked("", "same.json", "hunter2")
		var config struct{ Args []string }
		c.configureAgent(withMounts(onlyCgroupV1), "--output", "json", "--http-credentials", filepath.Join(m.dir, "same.json")).expect(0).decode(&config)
		m.addAgent("same", "cpus:8;mem:8192;"+gpus.Resources, gpus.Attributes, config.Args[len(config.Args)-3:]...)
		m.addAgent("other", "cpus:8;mem:8192", "", locked("--http_credentials", "other.json", "another")...)

		s := c.serve()
		s.submit(c.app("/gpu", "echo hello", 1), c.appOn("other", "/other", "echo hello", 0))
		s.result("/gpu", client.Succeeded)
		assert.Equal(t, "hello\n", s.stdout("/gpu"))
		assert.Equal(t, "hello\n", s.run("cp", "/gpu:stdout", "-").expect(0).stdout.String())
		s.result("/other", client.Succeeded)
		const refused = `refused the credential of principal "ml"`
		logs := s.run("logs", "/other")
		assert.NotZero(t, logs.wait())
		assert.Contains(t, logs.stderr.String(), refused)

		// Each of the two flags leaves the other's route open.
		for _, flag := range []string{"readonly", "readwrite"} {
			m.addAgent(flag, "cpus:8;mem:8192", "", "--authenticate_http_"+flag, "--http_credentials="+filepath.Join(m.dir, "same.json"))
		}
		var d diagnosis
		tfmesos(t, c.dir, []string{"MESOS_SECRET=hunter2"}, "doctor", "--output", "json", "--master", m.master.address, "--principal", "ml").expect(1).decode(&d)
		found := map[string]string{}
		for _, agent := range d.Agents {
			for _, finding := range agent.Findings {
				if finding.Check == "sandboxes" || finding.Check == "authentication" {
					found[agent.Host] += finding.Result
				}
			}
		}
		assert.Equal(t, map[string]string{"other": "failed", "readonly": "warning", "readwrite": "warning"}, found)
		assert.Contains(t, c.doctorFails([]string{"MESOS_SECRET=wrong"}, "--principal", "ml"), refused)
		assert.Contains(t, c.doctorFails(nil), "it wants a credential, and none was given")
	})
}

func TestMesosWithTLS(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		m := newMesos(t)
		needPrograms(t, "openssl")
		// One certificate is the authority, and serves every party.
		cert, key := filepath.Join(m.dir, "cert.pem"), filepath.Join(m.dir, "key.pem")
		mustRun(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-subj", "/CN=localhost",
			"-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1", "-out", cert, "-keyout", key)
		onlyTLS := []string{
			"LIBPROCESS_SSL_ENABLED=true", "LIBPROCESS_SSL_CERT_FILE=" + cert, "LIBPROCESS_SSL_KEY_FILE=" + key, "LIBPROCESS_SSL_CA_FILE=" + cert,
			"LIBPROCESS_SSL_REQUIRE_CLIENT_CERT=true", "LIBPROCESS_SSL_HOSTNAME_VALIDATION_SCHEME=openssl", "LIBPROCESS_SSL_VERIFY_IPADD=true",
		}
		m.next.env = onlyTLS
		m.startMaster()
		c := m.cluster(m.master.address, "--mesos-ca", cert, "--mesos-cert", cert, "--mesos-key", key)
		m.addAgent("127.0.0.1", "cpus:8;mem:8192", "")
		m.next.env = append(slices.Clone(onlyTLS), "LIBPROCESS_SSL_SUPPORT_DOWNGRADE=true")
		c.addSimulatedAgent("localhost", agentGPUs{count: 1})

		s := c.serve()
		s.submit(c.app("/gpu", untilReleased, 1), c.appOn("127.0.0.1", "/strict", "true", 0).with("tfmesos.lostRetries", 0))
		job := s.awaitRunning("/gpu")
		pidFile := m.agents[1].awaitOutput(`Checkpointing pid \d+ to '([^']*)'`)[1]
		await(t, "the agent to write "+pidFile, func() bool { _, err := os.Stat(pidFile); return err == nil })
		m.agents[1].stop(syscall.SIGKILL) // its successor has two seconds to find the executor
		m.agents[1].restart()
		m.agents[1].awaitOutput("Re-registered with master")
		finish(t, job)
		assertFinishedOnce(t, s, job)
		assert.Contains(t, s.result("/strict", client.Failed).Reason, "LIBPROCESS_SSL_SUPPORT_DOWNGRADE=true")

		assert.Contains(t, c.doctorFails(nil), "if it speaks only TLS, give --mesos-ca")
		assert.Contains(t, c.doctorFails(nil, "--mesos-ca", "system"), "signed its certificate with --mesos-ca")
		assert.Contains(t, c.doctorFails(nil, "--mesos-ca", cert), "--mesos-cert")
	})
}
