// Package e2e runs the built programs as a user would. Each test runs on up to
// three clusters: the embedded one with processes, the embedded one with Docker,
// and real Mesos from the binaries in $MESOS_BIN. All GPUs are simulated, except
// in TestRealGPUs.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// binDir holds the programs under test, and the stand-in for docker.
var binDir string

func TestMain(m *testing.M) {
	code, err := runSuite(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		code = 1
	}
	os.Exit(code)
}

func runSuite(m *testing.M) (code int, err error) {
	if binDir, err = os.MkdirTemp("", "e2e-bin-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(binDir)
	defer removeImages()

	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w", "-o", binDir+"/",
		"../framework/cmd/tfmesos", "../executor/cmd/tfmesos-executor")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%w: %s", err, out)
	}
	if docker, err := exec.LookPath("docker"); err == nil {
		if err := installDockerStandIn(docker); err != nil {
			return 0, err
		}
	}
	// The tests are for their own clusters, whatever the developer's shell points at.
	for _, name := range []string{"TFMESOS_SERVER", "TFMESOS_TOKEN", "MESOS_MASTER"} {
		if err := os.Unsetenv(name); err != nil {
			return 0, err
		}
	}
	if err := os.Setenv("TFMESOS_CONFIG", os.DevNull); err != nil {
		return 0, err
	}
	// Under nohup the programs would inherit an ignored SIGHUP. One that is caught here has its default action there.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	return m.Run(), nil
}

func installDockerStandIn(docker string) error {
	script, err := os.ReadFile("testdata/docker")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(binDir, "docker"), []byte(strings.Replace(string(script), "@DOCKER@", "'"+docker+"'", 1)), 0o755)
}
