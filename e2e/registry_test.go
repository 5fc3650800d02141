package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// registryUser is NGC's, which a shell would take for a variable.
const registryUser = "$oauthtoken"

// registry is a real one on loopback, behind a proxy that a test can make slow.
type registry struct {
	t              *testing.T
	dir            string
	host, password string
	// delay is how long each download of a blob takes to begin.
	delay atomic.Int64
}

func startRegistry(t *testing.T, private bool) *registry {
	for _, program := range []string{"docker-registry", "htpasswd"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("no %s: install Debian's docker-registry and apache2-utils", program)
		}
	}
	r := &registry{t: t, dir: scratch(t), password: rand.Text()}
	address := "127.0.0.1:" + freePort(t)
	config := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: %q}\n", r.dir, address)
	if private {
		users := exec.Command("htpasswd", "-niB", registryUser)
		users.Stdin = strings.NewReader(r.password)
		hash, err := users.Output()
		require.NoError(t, err)
		config += fmt.Sprintf("auth: {htpasswd: {realm: e2e, path: %q}}\n", r.write("users", string(hash)))
	}
	start(t, exec.Command("docker-registry", "serve", r.write("config.yml", config))).awaitOutput("listening on")

	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/blobs/") {
			select {
			case <-time.After(time.Duration(r.delay.Load())):
			case <-req.Context().Done():
			}
		}
		forward.ServeHTTP(w, req)
	}))
	t.Cleanup(proxy.Close)
	r.host = strings.TrimPrefix(proxy.URL, "http://")
	return r
}

func (r *registry) write(name, text string) string {
	path := filepath.Join(r.dir, name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(r.t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func (r *registry) writeJSON(name string, value any) string {
	data, err := json.Marshal(value)
	require.NoError(r.t, err)
	return r.write(name, string(data))
}

// push returns the name of an image that is in the registry, and not in the engine.
func (r *registry) push(name string) string {
	image := r.host + "/" + name
	login := base64.StdEncoding.EncodeToString([]byte(registryUser + ":" + r.password))
	config := r.writeJSON("docker/config.json", app{"auths": app{r.host: app{"auth": login}}})
	script := exec.Command("bash", "-euc", `
		made=$(docker run --detach --network host "$1" sh -c "echo $RANDOM$RANDOM > /unique")
		docker wait "$made" && docker commit "$made" "$2" && docker rm "$made"
		docker --config "$3" push "$2" && docker rmi "$2"
	`, "-", plainImage, image, filepath.Dir(config))
	out, err := script.CombinedOutput()
	require.NoError(r.t, err, string(out))
	r.t.Cleanup(func() { _ = exec.Command("docker", "rmi", "--force", image).Run() }) // it may never have been pulled
	return image
}

// config returns the flag for a config file that has this login for the registry.
func (r *registry) config(login app) string {
	return "--config=" + r.writeJSON("tfmesos.json", app{"registries": app{r.host: login}})
}

func inEngine(image string) bool {
	return exec.Command("docker", "image", "inspect", image).Run() == nil
}

// filesWith returns the files under dir that hold the text.
func filesWith(t *testing.T, dir, text string) []string {
	var found []string
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
				found = append(found, path)
			}
		}
		return nil // sandboxes come and go
	}))
	return found
}

func TestAPrivateRegistry(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		r := startRegistry(t, true)
		image := r.push("team/private:1")
		job := c.app("/private", "test -s /unique", 1).with("container.docker.image", image)

		anonymous := c.submitAlone(job).expect(1).jobs()[0]
		assert.Equal(t, "login-required", anonymous.Tasks[0].Cause, anonymous.Reason)

		const wrong = "not-the-password"
		s := c.serve(r.config(app{"username": registryUser, "passwordFile": r.write("password", wrong+"\n")}))
		s.submit(job)
		refused := s.result("/private", client.Failed)
		t.Log(refused.Reason)
		assert.Equal(t, "wrong-password", refused.Tasks[0].Cause)
		assert.Contains(t, s.run("pull", image).expect(1).stdout.String(), refused.Reason)

		r.write("password", r.password+"\n")
		r.delay.Store(int64(time.Second))
		s.submit(job)
		s.awaitReason("/private", "Pulling the image")
		assert.Empty(t, processesWith(r.password))
		assert.Equal(t, 1, s.result("/private", client.Succeeded).Tasks[0].Number)

		said, dirs := s.stderr.String()+s.run("ls", "--output", "json").expect(0).stdout.String(), []string{c.dir}
		if c.kind == onMesos {
			_, state := c.mesos.state()
			said, dirs = said+state+c.mesos.master.stderr.String()+c.mesos.agents[0].stderr.String(), append(dirs, c.mesos.dir)
		}
		for _, secret := range []string{wrong, r.password} {
			assert.False(t, strings.Contains(said, secret), "a log or a reply holds a password")
			for _, dir := range dirs {
				assert.Empty(t, filesWith(t, dir, secret))
			}
		}
	})
}

func TestPullWithACredentialHelper(t *testing.T) {
	on(t, inContainers, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		r := startRegistry(t, true)
		image := r.push("helped")
		answer := r.writeJSON("answer.json", app{"Username": registryUser, "Secret": r.password})
		config := r.config(app{"helper": r.write("docker-credential-e2e", "#!/bin/sh\ncat '"+answer+"'\n")})

		var op client.Operation
		c.run(append([]string{"pull", config, "--output", "json", image, r.host + "/absent"}, c.flags...)...).expect(1).decode(&op)
		require.Len(t, op.Steps, 2)
		assert.Equal(t, client.SystemTaskSucceeded, op.Steps[0].State, op.Steps[0].Reason)
		assert.Equal(t, "image-not-found", op.Steps[1].Cause, op.Steps[1].Reason)
		assert.True(t, inEngine(image))
	})
}

func TestAPullThatOutlastsTheRegistrationTimeout(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		c.mesos.addAgent("localhost", "cpus:8;mem:8192", "", "--executor_registration_timeout=4secs")
		r := startRegistry(t, false)
		job := c.app("/slow", "test -s /unique", 0).with("container.docker.image", r.push("slow")).with("tfmesos.lostRetries", 0)
		r.delay.Store(int64(8 * time.Second))

		submit := c.submitAlone(job).expect(0)
		assert.Equal(t, 1, submit.jobs()[0].Tasks[0].Number)
		assert.Contains(t, submit.stderr.String(), "Pulling the image")
		assert.Contains(t, c.mesos.agents[0].stderr.String(), "did not register within 4secs", "Mesos's own pull was cut short")
	})
}

func TestTheStandingListCoversAnAgentThatJoinsLater(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		c := newMesosCluster(t)
		c.mesos.addAgent("cpu", "cpus:8;mem:8192", "")
		image := startRegistry(t, false).push("standing")
		s := c.serve()
		s.run("pull", image, "--keep", "--constraint", "rack:IS:7").expect(0)
		assert.Contains(t, s.run("pull", "--list").expect(0).stdout.String(), image+":latest  rack:IS:7")
		require.False(t, inEngine(image), "no agent matches yet")

		c.mesos.addAgent("late", "cpus:8;mem:8192", "rack:7")
		await(t, "the image", func() bool { return inEngine(image) })
		assert.NotContains(t, s.run("pull", "--forget", image).expect(0).stdout.String(), image)
	})
}
