package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// The suite's images, none of which comes from a registry.
var (
	// plainImage has a shell and glibc, and no Python.
	plainImage = imageName("plain")
	// emptyImage holds one static program, /program, and nothing else.
	emptyImage   = imageName("empty")
	nonRootImage = imageName("non-root")
	// programImage has a program as its ENTRYPOINT, a CMD and a WORKDIR.
	programImage = imageName("program")
)

func imageName(tag string) string { return fmt.Sprintf("tfmesos-e2e-%d:%s", os.Getpid(), tag) }

var dockerMissing = sync.OnceValue(func() error { return exec.Command("docker", "info").Run() })

var imagesMade bool

var makeImages = sync.OnceValue(func() error {
	imagesMade = true
	script := exec.Command("bash", "-euc", `
		../scripts/image.sh "$1" ${TFMESOS_TEST_PYTHON:+"$TFMESOS_TEST_PYTHON"}
		tar -C "$5" --transform s/tfmesos-executor/program/ -c tfmesos-executor | docker import - "$2"
		base=$(docker create --network host "$1" true)
		trap 'docker rm "$base"' EXIT
		docker commit --change 'USER 4321:4321' "$base" "$3"
		docker commit --change 'ENTRYPOINT ["/bin/echo", "entrypoint:"]' --change 'CMD ["default", "cmd"]' --change 'WORKDIR /etc' "$base" "$4"
	`, "-", plainImage, emptyImage, nonRootImage, programImage, binDir)
	if out, err := script.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

func needDocker(t testing.TB) {
	t.Helper()
	if err := dockerMissing(); err != nil {
		t.Skipf("no Docker engine answers (docker info: %v)", err)
	}
	require.NoError(t, makeImages())
}

func removeImages() {
	if imagesMade {
		_ = exec.Command("docker", "rmi", "--force", programImage, nonRootImage, emptyImage, plainImage).Run() // some may be missing
	}
}

// needTensorFlow returns a Python that has TensorFlow, and the folders that a container needs to run it.
func needTensorFlow(t testing.TB) (python string, folders []string) {
	t.Helper()
	python = os.Getenv("TFMESOS_TEST_PYTHON")
	if python == "" {
		t.Skip("no TensorFlow: run scripts/tensorflow.sh --install, or set TFMESOS_TEST_PYTHON")
	}
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("no C compiler, which the simulated GPUs' TensorFlow plugin needs")
	}
	out, err := exec.Command(python, "-c", `import sys; print("\n".join({sys.prefix, sys.base_prefix}))`).Output()
	require.NoError(t, err)
	for prefix := range strings.Lines(string(out)) {
		prefix = strings.TrimSpace(prefix)
		if prefix == "/usr" || prefix == "/usr/local" {
			// Mounted whole, these would leave no place for the driver.
			folders = append(folders, filepath.Join(prefix, "bin"), filepath.Join(prefix, "lib"))
		} else {
			folders = append(folders, prefix)
		}
	}
	return python, folders
}
