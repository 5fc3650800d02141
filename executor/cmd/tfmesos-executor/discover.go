package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tfmesos/tfmesos/executor/internal/discovery"
	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// discover prints what a Discover task would report. A host's problems are part of that, and no failure.
func discover(args []string, logger *log.Logger) int {
	flags := flag.NewFlagSet("tfmesos-executor discover", flag.ContinueOnError)
	simulated := flags.String("simulated", "", "list the simulated GPUs in `DIR` in place of real ones")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case flags.NArg() > 0:
		logger.Printf("discover does not take the argument %q; name a folder of simulated GPUs with --simulated DIR", flags.Arg(0))
		return 2
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	found := discovery.Run(ctx, run.ParseEnv(os.Environ()), discovery.Request{SimulatedDir: *simulated})
	if ctx.Err() != nil {
		return 1
	}
	text, err := protojson.MarshalOptions{Multiline: true}.Marshal(found)
	if err == nil {
		_, err = fmt.Printf("%s\n", text)
	}
	if err != nil {
		logger.Print(err)
		return 1
	}
	return 0
}
