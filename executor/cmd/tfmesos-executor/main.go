// Command tfmesos-executor runs one tfmesos task for a Mesos agent.
//
// In a container it is mounted as /sbin/docker-init, so Docker starts it as
// PID 1 with the arguments "-- ENTRYPOINT CMD".
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/interpreter"
	"github.com/tfmesos/tfmesos/executor/internal/task"
	pb "github.com/tfmesos/tfmesos/proto"
)

var version = "dev"

// dockerFailed is the exit code of a docker run that could not start its container.
const dockerFailed = 125

const about = `tfmesos-executor runs one task of a tfmesos job: it locks the task's GPUs, asks
TensorFlow what it sees, and starts the command. A Mesos agent starts it. To
run a job, use "tfmesos submit".

By hand it does one thing:

  tfmesos-executor discover [--simulated DIR]
      prints this host's GPUs and Docker engine as JSON`

func main() {
	// The executor's memory counts against its task's, and reading metrics makes much garbage. Collecting so often would only slow its start.
	time.AfterFunc(500*time.Millisecond, func() { debug.SetGCPercent(25) })
	os.Exit(execute())
}

func execute() int {
	if len(os.Args) > 1 && os.Args[1] == "-H" {
		return wrapDocker(os.Args[1:])
	}
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		fmt.Println("tfmesos-executor", version)
		return 0
	}
	if len(os.Args) > 2 && os.Args[1] == interpreter.Subcommand {
		return findInterpreters(os.Args[2], os.Args[3:])
	}
	logger := log.New(os.Stderr, "tfmesos: ", 0)
	if len(os.Args) > 1 && os.Args[1] == "discover" {
		return discover(os.Args[2:], logger)
	}
	config, err := driver.ConfigFromEnv(os.Getenv)
	if errors.Is(err, driver.ErrNoAgent) {
		fmt.Fprintln(os.Stderr, about)
		return 2
	} else if err != nil {
		logger.Print(err)
		return 2
	}

	// Fail the container as NVIDIA's container hook would, if its simulated GPUs have such a fault.
	if words, err := os.ReadFile(os.Getenv(pb.SimulatedRefusalVariable)); err == nil {
		_, _ = os.Stderr.Write(words)
		return dockerFailed
	}

	// A closed log must not end the task. Unlike an ignored signal, a handled
	// one is not passed on to the command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()

	host := task.Host{Entrypoints: task.NVIDIAEntrypoints(), Environ: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr, Log: logger}
	host.Executor = fmt.Sprintf("/proc/%d/exe", os.Getpid())
	if i := slices.Index(os.Args, "--"); i >= 0 {
		host.Argv = os.Args[i+1:]
	}
	network := os.Getenv(pb.NetworkVariable)
	host.Address, host.OwnNetwork = ownAddress(config.Agent), network != ""
	if err := runOn(ctx, network, config, func(data []byte) driver.Task { return task.New(host, data) }); err != nil {
		logger.Print(err)
		return 1
	}
	return 0
}
