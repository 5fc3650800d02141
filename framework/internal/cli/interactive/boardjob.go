package interactive

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed" // for the board's program
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

const (
	boardPort = "tensorboard"
	// boardFile is what messages call the job file.
	boardFile = "the board's job"
)

//go:embed board.py
var boardProgram string

type boardOptions struct {
	image, timeout string
	mem            int
	// path starts each of TensorBoard's URLs. It is a secret, since other users of the agent can reach the port.
	path string
}

// software is the part of a job file, or of one of its roles, that says which programs a task has.
type software struct {
	Container struct {
		Type   string `json:"type,omitempty"`
		Docker struct {
			Image string `json:"image"`
		} `json:"docker,omitzero"`
		Volumes []volume `json:"volumes,omitempty"`
	}
	Env          map[string]any
	Requirements string
	Tfmesos      *struct {
		Requirements string
		Roles        map[string]*software
	}
	Helper bool
}

type volume struct {
	HostPath      string `json:"hostPath"`
	ContainerPath string `json:"containerPath"`
	Mode          string `json:"mode"`
}

// submit starts a board's job. What wrote the event files of like nearly always has TensorBoard too, and is on the agents already.
func (o boardOptions) submit(ctx context.Context, c *client.Client, like client.JobRef) (client.Job, error) {
	var has software
	options := client.SubmitOptions{Image: o.image}
	if o.image == "" {
		session, err := c.Session(ctx)
		if err != nil {
			return client.Job{}, err
		}
		definition, err := c.Definition(ctx, like.ID, like.Run)
		if err == nil && definition.Run.Owner == session.User { // another user's programs must not get an admin's rights
			has, err = softwareOf(definition.File)
		}
		if err != nil && cmdutil.StatusOf(err) != http.StatusForbidden { // a job that is shared shows only its results
			return client.Job{}, err
		}
		if has.Requirements != "" {
			options.Upload = definition.Run.Upload
		}
	}
	list, err := c.SubmitWith(ctx, boardFile, o.file(has), options)
	if refused, ok := errors.AsType[*client.Error](err); ok {
		refused.Message = strings.NewReplacer(boardFile+":1: tfmesos.timeout", "--timeout", boardFile+":1: mem", "--mem", "query: image", "--image").Replace(refused.Message)
	}
	if err != nil {
		return client.Job{}, err
	}
	return list.Jobs[0], nil
}

// softwareOf returns that of a job's only role, or else of its chief, its workers or any other that is no helper.
func softwareOf(file []byte) (has software, err error) {
	if err = json.Unmarshal(file, &has); err != nil || has.Tfmesos == nil {
		return has, err
	}
	roles := has.Tfmesos.Roles
	for _, name := range append([]string{"chief", "worker"}, slices.Sorted(maps.Keys(roles))...) {
		if role := roles[name]; role != nil && !role.Helper {
			role.Requirements = cmp.Or(role.Requirements, has.Tfmesos.Requirements)
			return *role, nil
		}
	}
	has.Requirements = has.Tfmesos.Requirements
	return has, nil
}

func (o boardOptions) file(has software) []byte {
	env := map[string]any{}
	for name, value := range has.Env {
		if _, noSecret := value.(string); noSecret {
			env[name] = value
		}
	}
	// The folder is outside the sandbox, which an agent may serve to anyone.
	env[client.BoardDirVariable], env["TFMESOS_BOARD_PATH"] = "/tmp/tfmesos-board-"+rand.Text(), o.path
	extension := map[string]any{"check": "off", "keepWorkDir": false, "timeout": o.timeout}
	file := map[string]any{
		"id": "/board-" + strings.ToLower(rand.Text()[:5]), "cmd": "exec python3 - <<'END'\n" + boardProgram + "END",
		"cpus": 0.5, "mem": o.mem, "env": env, "portDefinitions": []any{map[string]any{"name": boardPort}}, "tfmesos": extension,
	}
	if has.Requirements != "" {
		extension["requirements"] = has.Requirements
	}
	if container := has.Container; container.Docker.Image != "" {
		container.Volumes = slices.DeleteFunc(container.Volumes, func(v volume) bool { return !path.IsAbs(v.HostPath) })
		for i := range container.Volumes {
			container.Volumes[i].Mode = "RO"
		}
		file["container"] = container
	}
	data, _ := json.Marshal(file) // all of it came as JSON, or is text
	return data
}
