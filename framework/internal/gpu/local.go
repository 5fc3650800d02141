package gpu

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// Local has the executor at the given path discover this machine, as it would
// an agent's host. With simulatedDir, the GPUs are those in that folder.
// Env adds NAME=value entries, such as a DOCKER_HOST, to the executor's environment.
func Local(ctx context.Context, executor, simulatedDir string, env ...string) (*tfmesospb.Discovery, error) {
	executor, err := filepath.Abs(executor) // A bare name is a file here, not a program on PATH.
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, executor, "discover")
	cmd.Env = append(cmd.Environ(), env...)
	if simulatedDir != "" {
		cmd.Args = append(cmd.Args, "--simulated", simulatedDir)
	}
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second

	const fix = "keep the tfmesos-executor of this release beside tfmesos, or name it with --executor"
	out, err := cmd.Output()
	if err != nil {
		if said, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n"); said != "" {
			err = fmt.Errorf("%s said %q (%w)", executor, said, err)
		}
		return nil, fmt.Errorf("cannot run the executor to discover this host: %w; %s", err, fix)
	}
	found := &tfmesospb.Discovery{}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(out, found); err != nil {
		return nil, fmt.Errorf("%s did not describe this host: %w; %s", executor, err, fix)
	}
	return found, nil
}
