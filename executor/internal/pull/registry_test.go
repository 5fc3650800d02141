package pull

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// A registry is a real one on loopback, which wants a password.
type registry struct {
	t     *testing.T
	login *pb.Login
	stop  func()
}

func startRegistry(t *testing.T) registry {
	for _, program := range []string{"docker", "docker-registry", "htpasswd"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("there is no " + program + " on PATH")
		}
	}
	r := registry{t: t, login: &pb.Login{Username: "$oauthtoken", Password: "pass:word?>~ " + rand.Text()}}
	htpasswd := exec.Command("htpasswd", "-niB", r.login.Username)
	htpasswd.Stdin = strings.NewReader(r.login.Password)
	users, err := htpasswd.Output()
	require.NoError(t, err)

	dir := t.TempDir()
	server := exec.Command("docker-registry", "serve", fixture.WriteFile(t, filepath.Join(dir, "config.yml"), fmt.Sprintf(
		"version: 0.1\nstorage: {inmemory: {}}\nhttp: {addr: '127.0.0.1:0'}\nauth: {htpasswd: {realm: test, path: %q}}\n",
		fixture.WriteFile(t, filepath.Join(dir, "users"), string(users)))))
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	r.stop = func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	t.Cleanup(r.stop)

	address := make(chan string, 1)
	go func() {
		defer close(address)
		listening := regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if m := listening.FindStringSubmatch(lines.Text()); m != nil {
				address <- m[1]
			}
		}
	}()
	r.login.Server = fixture.Await(t, address, "the registry")
	require.NotEmpty(t, r.login.Server, "the registry did not start")
	return r
}

func (r registry) send(method, url, contentType string, body []byte) http.Header {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	require.NoError(r.t, err)
	request.SetBasicAuth(r.login.Username, r.login.Password)
	request.Header.Set("Content-Type", contentType)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	require.Less(r.t, reply.StatusCode, http.StatusMultipleChoices, "%s", text)
	return reply.Header
}

// push uploads an image that no engine has seen, and returns its digest.
func (r registry) push(repository, tag string) string {
	base := "http://" + r.login.Server + "/v2/" + repository
	upload := func(mediaType string, blob []byte) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(blob))
		location := r.send(http.MethodPost, base+"/blobs/uploads/", "", nil).Get("Location")
		r.send(http.MethodPut, location+"&digest="+digest, "application/octet-stream", blob)
		return fmt.Sprintf(`{"mediaType": "application/vnd.docker.%s", "size": %d, "digest": %q}`, mediaType, len(blob), digest)
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	require.NoError(r.t, archive.WriteHeader(&tar.Header{Name: rand.Text(), Mode: 0o644}))
	require.NoError(r.t, archive.Close())
	config := fmt.Appendf(nil, `{"os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, sha256.Sum256(layer.Bytes()))

	const manifest = "application/vnd.docker.distribution.manifest.v2+json"
	return r.send(http.MethodPut, base+"/manifests/"+tag, manifest, fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`,
		manifest, upload("container.image.v1+json", config), upload("image.rootfs.diff.tar", layer.Bytes()))).Get("Docker-Content-Digest")
}

func TestRealEngineAndRegistry(t *testing.T) {
	env := run.ParseEnv(os.Environ())
	engine := docker.New(env)
	if _, err := engine.Info(t.Context()); err != nil {
		t.Skip(err)
	}
	r := startRegistry(t)
	const repository = "tfmesos-executor-test"
	name := r.login.Server + "/" + repository
	r.push(repository, "latest")
	pinned := name + "@" + r.push(repository, "other")
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", name, name+":other", pinned).Run() })
	pull := func(request *pb.Pull) *pb.Outcome { return newPuller(env, request).run(t.Context(), ignore) }
	has := func(image string) bool {
		has, err := engine.Has(t.Context(), image)
		require.NoError(t, err)
		return has
	}

	assertCause(t, pull(&pb.Pull{Image: name}), cause.LoginRequired, r.login.Server)
	wrong := &pb.Login{Server: r.login.Server, Username: r.login.Username, Password: "wrong"}
	assertCause(t, pull(&pb.Pull{Image: name, Login: wrong}), cause.WrongPassword, r.login.Server)
	assertCause(t, pull(&pb.Pull{Image: name + ":none", Login: r.login}), cause.ImageNotFound, name+":none")
	assertCause(t, pull(&pb.Pull{Image: name + "/none", Login: r.login}), cause.ImageNotFound, name+"/none:latest")

	require.Nil(t, pull(&pb.Pull{Image: name, Login: r.login}))
	assert.True(t, has(name+":latest"))
	assert.False(t, has(pinned), "an untagged name is not every tag")
	require.Nil(t, pull(&pb.Pull{Image: pinned, Login: r.login}))
	assert.True(t, has(pinned))

	var listed []string
	require.NoError(t, engine.Images(t.Context(), func(name string) bool {
		listed = append(listed, name)
		return true
	}))
	assert.Subset(t, listed, []string{name + ":latest", pinned})

	r.stop()
	assert.Nil(t, pull(&pb.Pull{Image: name}))
	assert.Nil(t, pull(&pb.Pull{Image: pinned}))
	assertCause(t, pull(&pb.Pull{Image: name, Force: true}), cause.ImageNotPulled, "that it is up")
}
