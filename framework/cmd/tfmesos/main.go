// Command tfmesos runs TensorFlow jobs on their own GPUs, on Mesos or on this machine.
package main

import (
	"os"

	"github.com/tfmesos/tfmesos/framework/internal/cli"
)

// version is set by the build.
var version = "dev"

func main() {
	os.Exit(cli.Main(version, cli.Arguments(os.Args), cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
