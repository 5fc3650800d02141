// Package agent tells a system task about the Mesos agent that runs it, and keeps the executor there.
package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/docker"
	"github.com/tfmesos/tfmesos/executor/internal/run"
)

const (
	maxFlagsBytes = 1 << 20
	timeout       = 30 * time.Second
)

// Flags are those of an agent's flags that matter to a system task.
type Flags struct {
	Isolation    string
	DockerSocket string `json:"docker_socket"`
}

// IsolatesGPUs reports whether the agent runs Mesos's gpu/nvidia isolator.
func (f Flags) IsolatesGPUs() bool {
	return slices.Contains(strings.Split(f.Isolation, ","), "gpu/nvidia")
}

// WithDocker returns the environment in which DOCKER_HOST names the agent's own engine.
func (f Flags) WithDocker(env run.Env) run.Env {
	if f.DockerSocket == "" {
		return env
	}
	env = maps.Clone(env)
	env["DOCKER_HOST"] = "unix://" + f.DockerSocket
	return env
}

// ReadFlags asks the agent that started an executor with this environment. An
// agent that authenticates will not tell, and its process is then read instead.
func ReadFlags(ctx context.Context, env run.Env) Flags {
	endpoint := env["MESOS_AGENT_ENDPOINT"]
	if endpoint == "" {
		return Flags{}
	}
	flags, err := ask(ctx, endpoint)
	if err != nil {
		return ofAncestor("/proc", fmt.Sprint(os.Getppid()))
	}
	return flags
}

func ask(ctx context.Context, endpoint string) (Flags, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+endpoint+"/flags", nil)
	if err != nil {
		return Flags{}, err
	}
	// The agent is on this host: no proxy and no redirect leads to it.
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return Flags{}, err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusNotFound {
		return Flags{}, nil // the embedded cluster's agents have no flags
	} else if reply.StatusCode != http.StatusOK {
		return Flags{}, fmt.Errorf("the agent answers %s", reply.Status)
	}
	var body struct{ Flags Flags }
	err = json.NewDecoder(io.LimitReader(reply.Body, maxFlagsBytes)).Decode(&body)
	return body.Flags, err
}

// ofAncestor reads the command line of the first mesos-agent from pid upwards, and its environment, which only root may.
func ofAncestor(proc, pid string) Flags {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(proc, pid, name)) // what cannot be read sets no flag
		return string(text)
	}
	for pid != "" {
		if name := strings.TrimSpace(read("comm")); name == "mesos-agent" || name == "mesos-slave" {
			env, args := run.ParseEnv(strings.Split(read("environ"), "\x00")), run.ParseEnv(strings.Split(read("cmdline"), "\x00"))
			value := func(flag string) string {
				if given, ok := args["--"+flag]; ok {
					return given
				}
				return env["MESOS_"+strings.ToUpper(flag)]
			}
			return Flags{Isolation: value("isolation"), DockerSocket: cmp.Or(value("docker_socket"), docker.DefaultSocket)}
		}
		_, rest, _ := strings.Cut(read("status"), "\nPPid:\t")
		pid, _, _ = strings.Cut(rest, "\n")
	}
	return Flags{}
}
