package task

import (
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	pb "github.com/tfmesos/tfmesos/proto"
)

func TestACheckThatOnlyReportsHidesSecrets(t *testing.T) {
	sandbox := t.TempDir()
	data, err := proto.Marshal(&pb.Launch{
		Check: pb.Check_CHECK_REPORT, CheckOnly: true, Python: []string{shell, "-c", `echo "bad token $TOKEN" >&2; exit 1`},
		Secrets:    []*pb.Secret{{Variable: "TOKEN", Value: []byte("hunter2")}},
		Simulation: &pb.Simulation{DevDir: fixture.Dev(t), DriverDir: t.TempDir()},
	})
	require.NoError(t, err)
	var logged strings.Builder
	host := Host{Environ: []string{"MESOS_SANDBOX=" + sandbox}, Stdout: os.Stdout, Stderr: os.Stderr, Log: log.New(&logged, "", 0)}
	status := New(host, data).Run(func(driver.Status) {})

	listing, err := os.ReadFile(filepath.Join(sandbox, report.ListingFile))
	require.NoError(t, err)
	for name, text := range map[string]string{"log": logged.String(), "listing": string(listing), "status": string(status.Data)} {
		assert.Contains(t, text, "bad token [secret]", name)
		assert.NotContains(t, text, "hunter2", name)
	}
}

func TestASecretWhereTheChecksLogIsCutLeavesNoPart(t *testing.T) {
	script := fmt.Sprintf(`{ printf %%s "$TOKEN"; head -c %d /dev/zero | tr '\0' .; } >&2; exit 1`, report.TailBytes-len("staple"))
	data, err := proto.Marshal(&pb.Launch{
		CheckOnly: true, Python: []string{shell, "-c", script},
		Secrets:    []*pb.Secret{{Variable: "TOKEN", Value: []byte("battery-staple")}},
		Simulation: &pb.Simulation{DevDir: fixture.Dev(t), DriverDir: t.TempDir()},
	})
	require.NoError(t, err)
	host := Host{Environ: []string{"PATH=" + os.Getenv("PATH")}, Stdout: os.Stdout, Stderr: os.Stderr, Log: log.New(io.Discard, "", 0)}
	status := New(host, data).Run(func(driver.Status) {})
	assert.Contains(t, string(status.Data), "....")
	assert.NotContains(t, string(status.Data), "staple")
}
