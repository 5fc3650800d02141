package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/doctor"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func TestDoctorsTables(t *testing.T) {
	check := func(id string, state client.StepState, reason string) client.Step {
		return client.Step{Kind: client.StepCheck, Test: client.TestJob, Agent: "1", Host: "gpu-1", GPU: id, Image: "tf", State: state, Reason: reason}
	}
	d := doctor.Diagnose(doctor.Facts{
		Server: "s", Host: doctor.Host{Err: errors.New("absent")}, Connected: true, Examined: true, Probed: true,
		Tasks: []client.Step{
			{Kind: client.StepDiscover, Agent: "1", Host: "gpu-1", State: client.StepSucceeded},
			{Kind: client.StepDiscover, Agent: "2", Host: "gpu-2", State: client.StepFailed, Reason: "set --advertise.", Message: "refused"},
			{Kind: client.StepCheck, Test: client.TestContainer, Agent: "1", GPU: "GPU-a", Image: tfmesospb.EmptyImage, State: client.StepSucceeded},
			check("GPU-a", client.StepSucceeded, ""), check("GPU-b", client.StepFailed, "Not listed."),
			check("GPU-c", client.StepSkipped, "in use by job /a"), check("GPU-d", client.StepSkipped, "in use by job /a"),
		},
		Agents: []client.Agent{{
			ID: "1", Declared: 4, Runtime: "gpus", Driver: "550.54", Discovery: &client.Discovery{Found: 4, Docker: "28.1"},
			GPUs: []client.GPU{{ID: "GPU-a", Health: client.Healthy}, {ID: "GPU-b", Health: client.Quarantined}},
		}},
	})
	var out bytes.Buffer
	printDiagnosis(&out, d)
	assert.Equal(t, `CHECK     RESULT  DETAIL
executor  info    absent
server    ok      s
master    ok      the server is connected to it

AGENT  RESULT  EXECUTOR  GPUS  DRIVER  RUNTIME  DOCKER  CONTAINER
gpu-1  ok      fetched   4     550.54  gpus     28.1    ok
gpu-2  failed  -         0     -       -        -       -

gpu-2:
  cannot run the executor: set --advertise.
  | refused

HOST   TEST          GPU    RESULT   HEALTH       SEEN
gpu-1  device check  GPU-a  ok       ok           -
gpu-1  device check  GPU-b  failed   quarantined  -
gpu-1  device check  GPU-c  skipped  -            -
gpu-1  device check  GPU-d  skipped  -            -

gpu-1 GPU-b:
  Not listed. The GPU is quarantined. To use it again, run `+"`tfmesos gpus enable GPU-b`"+`

gpu-1 GPU-c:
gpu-1 GPU-d:
  in use by job /a

2 checks failed; 2 checks could not be made.
`, out.String())
}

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
		assert.Equal(t, exitBadInput, code, line)
		assert.Contains(t, stderr, says)
	}
}
