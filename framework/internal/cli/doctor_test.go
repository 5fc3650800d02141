package cli

import (
	"encoding/json"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/doctor"
)

func TestDoctorStillReportsWhenItReachesNoCluster(t *testing.T) {
	inFolder(t)
	gone := httptest.NewServer(nil)
	gone.Close()
	for line, want := range map[string]struct {
		code   int
		checks string
	}{
		"--server " + gone.URL: {3, "executor:info server:failed "},
		"--executor absent":    {1, "executor:failed "},
	} {
		code, stdout, _ := run("", "doctor --output json "+line)
		assert.Equal(t, want.code, code, line)
		var d doctor.Diagnosis
		require.NoError(t, json.Unmarshal([]byte(stdout), &d), stdout)
		assert.False(t, d.OK)
		checks := ""
		for _, f := range d.Checks {
			checks += f.Check + ":" + string(f.Result) + " "
		}
		assert.Equal(t, want.checks, checks)
	}
}

func TestMistakesInSettingUpAHost(t *testing.T) {
	inFolder(t)
	for line, says := range map[string]string{
		"doctor --mem 512":                          "go with --image",
		"doctor --job good.json --python py":        "a --job has its own",
		"doctor --mem 2g":                           `--mem is "2g"; give MiB, such as 2048`,
		"doctor --image tf --mem NaN":               "--mem is NaN",
		"doctor --image tf --containerizer process": "uses no image",
		"doctor --job bad.json":                     "bad.json:3: gpus: ",
		"agent-config --runtime podman":             `--runtime is "podman"`,
		"agent-config --format yaml":                "give flags or env",
		"agent-config --simulated a;b":              "choose a path",
		"agent-config --resources gpus:2":           "leave it out",
		"agent-config --executor absent":            "cannot run the executor",
		"simulate-gpus gpus --count 0":              "ask for 1 to 64",
		"simulate-gpus gpus --fault lost":           "give INDEX= and one of lost, reset",
		"simulate-gpus gpus --mig 0=big":            "such as 0=3g.40gb",
		"simulate-gpus gpus --repair -1":            "or host",
		"simulate-gpus gpus --break 4":              "no simulated GPU 4",
	} {
		code, _, stderr := run("", line)
		assert.Equal(t, cmdutil.ExitBadInput, code, line)
		assert.Contains(t, stderr, says)
	}
}
