package cluster

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/doctor"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

func TestDoctorsTables(t *testing.T) {
	check := func(id string, state client.SystemTaskState, reason string) client.SystemTask {
		return client.SystemTask{Kind: client.SystemTaskCheck, Test: client.TestJob, Agent: "1", Host: "gpu-1", GPU: id, Image: "tf", State: state, Reason: reason}
	}
	d := doctor.Diagnose(doctor.Facts{
		Server: "s", Host: doctor.Host{Err: errors.New("absent")}, Connected: true, Examined: true, Probed: true,
		Tasks: []client.SystemTask{
			{Kind: client.SystemTaskDiscover, Agent: "1", Host: "gpu-1", State: client.SystemTaskSucceeded},
			{Kind: client.SystemTaskDiscover, Agent: "2", Host: "gpu-2", State: client.SystemTaskFailed, Reason: "set --advertise.", Message: "refused"},
			{Kind: client.SystemTaskCheck, Test: client.TestContainer, Agent: "1", GPU: "GPU-a", Image: tfmesospb.EmptyImage, State: client.SystemTaskSucceeded},
			check("GPU-a", client.SystemTaskSucceeded, ""), check("GPU-b", client.SystemTaskFailed, "Not listed."),
			check("GPU-c", client.SystemTaskSkipped, "in use by job /a"), check("GPU-d", client.SystemTaskSkipped, "in use by job /a"),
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

func TestTopPutsIdleGPUsFirst(t *testing.T) {
	held := func(job string, use *client.GPUUse) client.GPU {
		return client.GPU{ID: "GPU-12345678-9", State: client.GPUHeld, Job: job, Owner: "ml", Use: use}
	}
	list := client.GPUList{Agents: []client.Agent{{Host: "h", GPUs: []client.GPU{
		{State: client.GPUFree},
		held("/busy", &client.GPUUse{Percent: new(41), MemoryUsedMiB: new(int64(5)), MemoryTotalMiB: new(int64(10))}),
		held("/idle", &client.GPUUse{Percent: new(0), Idle: true, IdleSeconds: 4230}),
		held("/new", nil), held("/more", nil),
	}}}}
	var out bytes.Buffer
	newGPUTop(list, false).print(&out, 3)
	assert.Equal(t, `GPUs: 5, of which 4 held and 1 held but idle

HOST  GPU            JOB         USE              MEMORY (MiB)  STATE
h     GPU-12345678…  /idle (ml)    0% ..........  -/-           idle for 1h10m
h     GPU-12345678…  /busy (ml)   41% #####.....  5/10          busy
h     GPU-12345678…  /new (ml)   -                -/-           no recent sample
and 1 more, which --once lists
`, out.String())
	assert.Len(t, newGPUTop(list, true).GPUs, 1)
}

func TestPeriods(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"2026-02-28": "2026-03-01T00:00:00+01:00", "2026-03-01 14:30": "2026-03-01T14:30:00+01:00", "2026-03-01T14:30:00Z": "2026-03-01T14:30:00Z",
		"7d": "2026-03-03T12:00:00+01:00", "90m": "2026-03-10T10:30:00+01:00",
	} {
		at, err := parseMoment("--until", text, now, 1)
		require.NoError(t, err)
		assert.Equal(t, want, at.Format(time.RFC3339))
	}
	for _, text := range []string{"yesterday", "-7d", "-1h", "7", "2026-02-30", "99999999d"} {
		_, err := parseMoment("--since", text, now, 0)
		assert.ErrorContains(t, err, "--since is", text)
	}
}
