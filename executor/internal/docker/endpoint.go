package docker

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// DefaultSocket is where Docker's client and Mesos look for the engine, unless they are told otherwise.
const DefaultSocket = "/var/run/docker.sock"

// An endpoint is an engine's socket, and the Docker context that names it, if one does.
type endpoint struct{ socket, context string }

// findEndpoint chooses as Docker's client does: by DOCKER_HOST, DOCKER_CONTEXT, or the current context in its config file.
func findEndpoint(env run.Env) (endpoint, error) {
	if host := env["DOCKER_HOST"]; host != "" {
		socket, ok := strings.CutPrefix(host, "unix://")
		if !ok {
			return endpoint{}, &UnreachableError{"DOCKER_HOST does not name a socket of this host; unset it, or set it to unix:// and the socket's path."}
		}
		return endpoint{socket: cmp.Or(socket, DefaultSocket)}, nil
	}

	dir := env["DOCKER_CONFIG"]
	if dir == "" && env["HOME"] != "" {
		dir = filepath.Join(env["HOME"], ".docker")
	}
	var config struct{ CurrentContext string }
	readJSON(dir, "config.json", &config)
	name := cmp.Or(env["DOCKER_CONTEXT"], config.CurrentContext, "default")
	if name == "default" {
		return endpoint{socket: DefaultSocket}, nil
	}
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	readJSON(dir, fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte(name))), &meta)
	socket, ok := strings.CutPrefix(meta.Endpoints.Docker.Host, "unix://")
	if !ok {
		return endpoint{}, &UnreachableError{fmt.Sprintf("The Docker context %q does not exist, or names no socket of this host; %s.", name, chooseContext)}
	}
	return endpoint{socket, name}, nil
}

const chooseContext = "unset DOCKER_CONTEXT, and choose another with `docker context use`"

// readJSON leaves the value empty if the file is missing or damaged, as Docker's client does.
func readJSON(dir, name string, value any) {
	if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil && dir != "" {
		_ = json.Unmarshal(text, value)
	}
}
