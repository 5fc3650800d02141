package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// user makes a token, and returns what starts that user's commands.
func (s *server) user(name string, flags ...string) func(args ...string) *process {
	token := strings.TrimSpace(s.cluster.run(append([]string{"token", "create", name}, flags...)...).expect(0).stdout.String())
	return func(args ...string) *process {
		return tfmesos(s.t, s.cluster.dir, []string{"TFMESOS_SERVER=" + s.api.URL(), "TFMESOS_TOKEN=" + token}, args...)
	}
}

func TestASecretReachesItsTaskAndNothingElse(t *testing.T) {
	on(t, everywhere, agentGPUs{}, func(t *testing.T, c *cluster) {
		key, cert, secrets := rand.Text(), rand.Text(), t.TempDir()
		require.NoError(t, os.MkdirAll(filepath.Join(secrets, "users", "ada"), 0o700))
		for name, value := range map[string]string{"key": key + "\r\n", "cert": cert} {
			require.NoError(t, os.WriteFile(filepath.Join(secrets, "users", "ada", name), []byte(value), 0o600))
		}
		s := c.serve("--config", c.config("config.json", app{"secretsDir": secrets}), "--log-level", "debug")
		ada, bob := s.user("ada"), s.user("bob")
		s.run("ls").expect(2)

		file, job := "/run/secrets/cert", c.app("/a", "", 0).with("tfmesos.check", "off")
		if c.kind == onProcesses {
			file, job = "keys/cert", job.with("container", app{"type": "MESOS"})
		} else {
			job = job.with("container.docker.image", nonRootImage)
		}
		job = job.with("cmd", `echo "${#KEY} $KEY $(wc -c <`+file+`) $(cat `+file+`)"; `+untilReleased+`; printf 'bad key %s' "$KEY" >&2; exit 3`).
			with("secrets", app{"k": app{"source": "key"}, "c": app{"source": "cert"}}).with("env.KEY", app{"secret": "k"}).
			with("container.volumes", []app{{"containerPath": file, "secret": "c"}})
		assert.Contains(t, bob("submit", c.files(job)[0]).expect(2).stderr.String(), "there is no secret")
		preview := ada("submit", "--dry-run", "--output", "json", c.files(job)[0]).expect(0).stdout.String()
		assert.Contains(t, preview, `"KEY"`)
		assert.NotContains(t, preview, base64.RawStdEncoding.EncodeToString([]byte(cert)))
		assert.NotContains(t, preview, cert)
		output := ada("submit", "--output", "json", c.files(job)[0]).expect(0).jobs()[0].OutputDir

		awaitFile(t, output, "starts")
		assert.Empty(t, append(processesWith(key), processesWith(cert)...))
		if c.mesos == nil {
			assert.Empty(t, processesWith("MESOS_SLAVE_PID=slave-"), "nor is an executor's credential in a command line")
		}
		assert.Contains(t, bob("kill", "/a").expect(2).stderr.String(), "belongs to ada")
		assert.Contains(t, bob("logs", "/a").expect(2).stderr.String(), "belongs to ada")
		release(t, output)
		assert.Equal(t, "bad key [secret]", ada("wait", "/a", "--output", "json").expect(1).jobs()[0].Tasks[0].Message)
		assert.Contains(t, ada("logs", "/a").expect(0).stdout.String(), "26 [secret] 26 [secret]\n")

		folders := []string{c.dir}
		if c.mesos != nil {
			folders = append(folders, c.mesos.dir)
		}
		for _, value := range []string{key, cert} {
			assert.NotContains(t, s.stderr.String(), value)
			for _, folder := range folders {
				assert.Empty(t, filesWith(t, folder, value), "the store, a sandbox or a log")
			}
		}

		// It is read again at each launch.
		first := c.files(c.app("/gate", untilReleased, 0).with("tfmesos.check", "off"))[0]
		gate := ada("submit", "--output", "json", first).expect(0).jobs()[0].OutputDir
		ada("submit", c.files(job.with("dependencies", []string{"/gate"}))[0]).expect(0)
		require.NoError(t, os.Remove(filepath.Join(secrets, "users", "ada", "key")))
		require.NoError(t, os.WriteFile(filepath.Join(gate, "go"), nil, 0o644))
		failed := ada("wait", "/a", "--output", "json").expect(1).jobs()[0].Tasks[0]
		assert.Equal(t, "no-secret", failed.Cause)
		assert.Contains(t, failed.Reason, "users/ada/key")

		c.run("token", "revoke", "ada").expect(0)
		assert.Contains(t, ada("ls").expect(2).stderr.String(), "revoked")
	})
}

func TestATokensAccountHoldsWhateverTheImageSays(t *testing.T) {
	on(t, inContainers, agentGPUs{}, func(t *testing.T, c *cluster) {
		// In this image the account's name is root's.
		image, container := imageName("passwd"), "passwd-"+strings.ToLower(rand.Text())
		t.Cleanup(func() { _ = exec.Command("sh", "-c", `docker rm "$0"; docker rmi "$1"`, container, image).Run() })
		mustRun(t, "docker", "run", "--network=host", "--name", container, plainImage, "sh", "-c",
			"echo ada:x:0:0::/:/bin/sh >>/etc/passwd")
		mustRun(t, "docker", "commit", "--change", "USER root", container, image)

		s := c.serve()
		job := c.app("/id", "id -u; id -G; grep NoNewPrivs /proc/self/status", 0).with("container.docker.image", image).with("tfmesos.check", "off")
		prints := func(user func(...string) *process, job app) string {
			return user("submit", "--wait", c.files(job)[0]).expect(0).stdout.String()
		}
		assert.Contains(t, prints(s.user("root", "--role", "admin"), job.with("id", "/free").with("user", "ada")), "0\n0 65530\n", "an admin's image has its way")
		assert.Contains(t, prints(s.user("bob"), job.with("id", "/own")), "1907767256\n1907767256\nNoNewPrivs:\t1\n")
		ada := s.user("ada", "--run-as", "ada:1234:5678")
		assert.Contains(t, prints(ada, job.with("user", "ada")), "1234\n5678\nNoNewPrivs:\t1\n")
		assert.Contains(t, ada("submit", c.files(job.with("user", "root"))[0]).expect(2).stderr.String(), "run as 1234:5678")

		if os.Geteuid() == 0 { // only root can start a task on the host as another
			onHost := job.with("id", "/host").with("container", nil).with("cmd", "id -un; grep NoNewPrivs /proc/self/status")
			assert.Contains(t, prints(s.user("eve", "--run-as", "nobody"), onHost), "nobody\nNoNewPrivs:\t1\n")
		}
	})
}

// A nested engine may be unable to start a privileged container, so this stops at the launch.
func TestPrivilegedOnlyWhereTheOperatorAllowsIt(t *testing.T) {
	on(t, []string{onDocker}, agentGPUs{}, func(t *testing.T, c *cluster) {
		job := c.files(c.app("/p", "true", 0).with("container.docker.privileged", true))[0]
		for _, allowed := range []bool{false, true} {
			config := c.config("config.json", app{"policy": app{"privileged": allowed}})
			launch := c.run(append([]string{"submit", "--dry-run", "--output", "json", "--config", config, job}, c.flags...)...).expect(0).stdout.String()
			assert.Equal(t, allowed, strings.Contains(launch, `"privileged": true`), launch)
		}
	})
}
