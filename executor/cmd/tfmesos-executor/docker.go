package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// wrapDocker is the program that an agent's --docker flag names. Mesos calls it as
// "-H SOCKET COMMAND …". It runs the real client with the same arguments, prepares tfmesos's own containers, and
// adds to the output of inspect the fields that Mesos requires and Docker has dropped.
//
// Asking Docker for an older API is not enough: with the containerd image
// store, ContainerConfig is null in every version.
func wrapDocker(args []string) int {
	client := run.ParseEnv(os.Environ()).LookTool("docker")
	if client == "" {
		fmt.Fprintln(os.Stderr, "tfmesos: there is no docker on the agent's PATH; install Docker's client")
		return 127
	}
	if why := pb.WhyNotPulled(args[len(args)-1]); why != "" && len(args) > 2 && args[2] == "pull" {
		fmt.Fprintln(os.Stderr, why)
		return 1
	}
	var err error
	if len(args) > 2 && args[2] == "inspect" {
		err = inspect(client, args)
	} else {
		if len(args) > 2 && args[2] == "run" {
			args = prepareRun(args)
		}
		// Mesos signals this process and waits for it, so it must become the client.
		err = syscall.Exec(client, append([]string{client}, args...), os.Environ())
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode()
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "tfmesos: %s failed: %v\n", client, err)
		return 126
	}
	return 0
}

func inspect(client string, args []string) error {
	cmd := exec.Command(client, args...)
	cmd.Stderr = os.Stderr
	out, failure := cmd.Output()
	_, err := os.Stdout.Write(withDroppedFields(out))
	return errors.Join(failure, err)
}

type jsonObject map[string]json.RawMessage

// withDroppedFields gives each missing field the empty value that Docker 20.10
// would print. Output that is not a list of objects is returned as it is.
func withDroppedFields(out []byte) []byte {
	var list []jsonObject
	if json.Unmarshal(out, &list) != nil || len(list) == 0 {
		return out
	}
	for _, o := range list {
		switch {
		case o["State"] != nil: // a container
			o.fill("NetworkSettings", `""`, "IPAddress")
		case o["RootFS"] != nil: // an image
			o.fill("Config", "null", "Entrypoint", "Env")
			o.fill("ContainerConfig", "null", "Entrypoint", "Env")
		}
	}
	filled, _ := json.Marshal(list) // every value is valid JSON
	return append(filled, '\n')
}

// fill sets those fields of the object under the key that are missing. It makes that object if need be.
func (o jsonObject) fill(key, value string, fields ...string) {
	var inner jsonObject
	if json.Unmarshal(o[key], &inner) != nil || inner == nil {
		inner = jsonObject{}
	}
	for _, field := range fields {
		if inner[field] == nil {
			inner[field] = json.RawMessage(value)
		}
	}
	o[key], _ = json.Marshal(inner) // every value is valid JSON
}
