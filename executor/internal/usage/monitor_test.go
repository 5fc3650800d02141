package usage

import (
	"cmp"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// watched is a monitor whose nvidia-smi and clock the test sets.
type watched struct {
	*Monitor
	t   *testing.T
	dir string
}

func watch(t *testing.T, launch *pb.Launch, before fixture.SMI, gpus ...gpu.GPU) (watched, *pb.Outcome) {
	dir := t.TempDir()
	before.Install(t, dir)
	w := watched{NewMonitor(cmp.Or(launch, &pb.Launch{}), holding(gpus...), run.Env{"PATH": dir}), t, dir}
	return w, w.Before(t.Context())
}

func (w watched) at(second int, answers fixture.SMI) watched {
	answers.Install(w.t, w.dir)
	w.add(time.Duration(second)*time.Second, w.sample(w.t.Context()))
	return w
}

// verdict is the GPUs used, or "unknown", and then how each warning starts.
func (w watched) verdict() string {
	u := w.Usage()
	parts := []string{"[" + strings.Join(u.Used, " ") + "]"}
	if u.Unknown {
		parts[0] = "unknown"
	}
	for _, warning := range u.Warnings {
		parts = append(parts, strings.Join(strings.Fields(warning)[:5], " "))
	}
	return strings.Join(parts, "; ")
}

// figures answers with the memory in use and the utilization of GPU-a, GPU-b and so on.
func figures(rows ...string) fixture.SMI {
	query := "uuid, memory.total [MiB], memory.used [MiB], utilization.gpu [%]"
	for i, row := range rows {
		query += "\nGPU-" + string(rune('a'+i)) + ", 16000, " + row
	}
	return fixture.SMI{Query: query}
}

const notUsed = "[]; The command has not used"

func TestWhatTheSamplesShow(t *testing.T) {
	const failed = ""
	for name, c := range map[string]struct {
		before  string
		samples []string
		seconds int
		want    string
	}{
		"never used":                         {"0, 0", []string{"0, 0", "0, 0"}, 45, notUsed},
		"too short to tell":                  {"0, 0", []string{"0, 0", "0, 0"}, 19, "unknown"},
		"over before the first sample":       {"0, 0", nil, 0, "unknown"},
		"short, and seen":                    {"0, 0", []string{"300, 0"}, 1, "[GPU-a]"},
		"used once in a long run":            {"0, 0", []string{"0, 0", "900, 80", "0, 0"}, 600, "[GPU-a]"},
		"seen only by its utilization":       {"0, 0", []string{"0, 3", "0, 0"}, 45, "[GPU-a]"},
		"memory, and not yet work":           {"0, 0", []string{"15000, 0"}, 45, "[GPU-a]"},
		"memory, and never work":             {"0, 0", []string{"15000, 0"}, 60, "[GPU-a]; The command has taken memory"},
		"memory, and no utilization to see":  {"0, 0", []string{"15000, [N/A]"}, 600, "[GPU-a]"},
		"a desktop's own use":                {"900, 5", []string{"920, 18", "880, 2"}, 45, notUsed},
		"used beside a desktop":              {"900, 5", []string{"1300, 90"}, 45, "[GPU-a]"},
		"the last moment of the task before": {"0, 100", []string{"300, 50"}, 600, "[GPU-a]"},
		"a sample was missed":                {"0, 0", []string{"0, 0", failed, "0, 0"}, 45, "unknown"},
		"the end cut the last sample short":  {"0, 0", []string{"0, 0", failed}, 45, notUsed},
		"no figure for memory":               {"[N/A], 0", []string{"[N/A], 0", "[N/A], 0"}, 45, "unknown"},
		"no level before, and empty":         {failed, []string{"1, 0"}, 45, notUsed},
		"no level before, and not empty":     {failed, []string{"900, 0", "900, 0"}, 45, "unknown"},
		"another's use hides it":             {"12000, 100", []string{"12000, 100"}, 45, "unknown"},
	} {
		answers := func(row string) fixture.SMI {
			if row == failed {
				return fixture.SMI{Query: "Failed to initialize NVML: Unknown Error"}
			}
			return figures(row)
		}
		w, refusal := watch(t, &pb.Launch{SkipHealth: true}, answers(c.before), byUUID("GPU-a"))
		require.Nil(t, refusal, name)
		for _, sample := range c.samples {
			w.at(c.seconds, answers(sample))
		}
		assert.Equal(t, c.want, w.verdict(), name)
	}
}

func TestOneOfTwoGPUsUnused(t *testing.T) {
	w, _ := watch(t, nil, figures("0, 0", "0, 0"), byUUID("GPU-a"), byUUID("GPU-b"))
	assert.Equal(t, "[GPU-b]", w.at(5, figures("0, 0", "900, 50")).verdict())
	assert.Contains(t, w.at(30, figures("0, 0", "900, 50")).Usage().Warnings[0], "only 1 of its 2 GPUs, and not GPU-a.")
	assert.Equal(t, quickPause, w.nextPause())
	assert.Equal(t, slowPause, w.at(31, figures("900, 50", "900, 50")).nextPause())
}

func TestRecordedCardsIdleAndUnderLoad(t *testing.T) {
	const card, slice, other = "GPU-00000000-0000-0000-0000-000000000000", "MIG-00000000-0000-0000-0000-000000000000", "MIG-00000001-0000-0000-0000-000000000001"
	type capture struct{ idle, load fixture.SMI }
	whole := func(row string) fixture.SMI {
		return fixture.SMI{Query: strings.Replace(figures(row).Query, "GPU-a", card, 1)}
	}
	cases := map[capture]map[gpu.GPU]string{{whole("0, 0"), whole("9000, 100")}: {byUUID(card): "[" + card + "]"}}
	if idle, load, found := fixture.Captured(t, "capture-h100.txt"); found {
		cases[capture{idle, load}] = map[gpu.GPU]string{byUUID(card): "[" + card + "]"}
	}
	if idle, load, found := fixture.Captured(t, "capture-h100-mig.txt"); found {
		cases[capture{idle, load}] = map[gpu.GPU]string{{ID: slice}: "[" + slice + "]", {ID: other}: notUsed}
	}
	for c, gpus := range cases {
		for g, underLoad := range gpus {
			w, refusal := watch(t, nil, c.idle, g)
			require.Nil(t, refusal)
			assert.Equal(t, notUsed, w.at(45, c.idle).verdict(), g.ID)
			assert.Equal(t, underLoad, w.at(90, c.load).verdict(), g.ID)
		}
	}
}

func TestASliceWithNoFiguresOfItsOwnIsUnknown(t *testing.T) {
	answers := func(row string) fixture.SMI {
		s := figures(row)
		s.List = "GPU 0: A100 (UUID: GPU-a)\n  MIG 1g.5gb Device 0: (UUID: MIG-x)"
		return s
	}
	w, _ := watch(t, nil, answers("0, [N/A]"), gpu.GPU{ID: "MIG-x"})
	assert.Equal(t, "unknown", w.at(30, answers("9000, [N/A]")).at(45, answers("9000, [N/A]")).verdict(), "that memory may be another slice's")
}

func TestATaskDoesNotStartOnACardThatIsUnfit(t *testing.T) {
	own := gpu.GPU{ID: "GPU-a", Card: gpu.Card{UUID: "GPU-a", BusID: "0000:0a:00.0"}}
	for query, want := range map[string]cause.Code{
		"Unable to determine the device handle for GPU1: 0000:0A:00.0: Unknown Error": cause.GPUFaulty,
		"Unable to determine the device handle for GPU0: 0000:09:00.0: Unknown Error": "",
		"Failed to initialize NVML: Driver/library version mismatch":                  cause.GPUFaulty,
		"Failed to initialize NVML: Unknown Error":                                    "",
		"uuid, gpu_recovery_action\nGPU-a, Reset":                                     cause.GPUFaulty,
		"uuid, gpu_recovery_action\nGPU-a, None\nGPU-b, Reset":                        "",
		figures("15000, 0").Query:                                                     cause.GPUOccupied,
	} {
		_, refusal := watch(t, nil, fixture.SMI{Query: query}, own)
		assert.EqualValues(t, want, refusal.GetCause(), query)
	}
}

func TestRequiringUse(t *testing.T) {
	launch := &pb.Launch{RequireGpuWithinSeconds: 1, Cmd: "CUDA_VISIBLE_DEVICES=1 python fit.py"}
	w, _ := watch(t, launch, figures("0, 0"), byUUID("GPU-a"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var told *pb.Samples
	var unused *pb.Outcome
	w.Watch(ctx, func(samples *pb.Samples) { told = samples }, func(outcome *pb.Outcome) {
		unused = outcome
		cancel()
	})
	require.NotNil(t, unused)
	assert.EqualValues(t, cause.GPUUnused, unused.Cause)
	assert.Contains(t, unused.Reason, "requireGpuWithin of 1s. The likely cause is that it sets CUDA_VISIBLE_DEVICES.")
	assert.Len(t, told.Usage.Warnings, 1)

	launch = &pb.Launch{RequireGpuWithinSeconds: 300}
	w, _ = watch(t, launch, figures("0, 0"), byUUID("GPU-a"))
	assert.Empty(t, w.at(5, figures("0, 0")).After(t.Context(), &pb.Outcome{}, "").Cause, "too short to tell")
	assert.EqualValues(t, cause.GPUUnused, w.at(45, figures("0, 0")).After(t.Context(), &pb.Outcome{}, "").Cause, "it will never use one now")

	w, _ = watch(t, launch, fixture.SMI{}, byUUID("GPU-a"))
	assert.Equal(t, "unknown; tfmesos.requireGpuWithin could not be enforced,", w.at(300, fixture.SMI{}).verdict())
	assert.Empty(t, w.After(t.Context(), &pb.Outcome{}, "").Cause)
}

func TestTheLikelyCauseComesFromTheLog(t *testing.T) {
	for log, want := range map[string]string{
		"": "does not move its work",
		"failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected": "CUDA found no device",
		"Cannot dlopen some GPU libraries. Skipping registering GPU devices...":           "lacks CUDA's libraries",
	} {
		w, _ := watch(t, nil, figures("0, 0"), byUUID("GPU-a"))
		_, _ = w.Log.Write([]byte(log))
		assert.Contains(t, w.at(45, figures("0, 0")).Usage().Warnings[0], want)
	}
}

func TestWhyACommandFailed(t *testing.T) {
	const traceback = "Traceback (most recent call last):\n  File \"fit.py\", line 1\n"
	const torch = traceback + "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
	failed := cause.ExitCode.Because("The command exited with code 1.")
	w, _ := watch(t, nil, figures("0, 0"), byUUID("GPU-a"))
	for stderr, want := range map[string]cause.Code{
		torch: cause.GPUOutOfMemory,
		torch + traceback + "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n":                             cause.GPUOutOfMemory,
		traceback + "ResourceExhaustedError: OOM when allocating tensor with shape[9] on /device:GPU:0 by allocator GPU_0_bfc": cause.GPUOutOfMemory,
		traceback + "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 17179869184 bytes.":           cause.GPUOutOfMemory,
		traceback + "ResourceExhaustedError: OOM when allocating tensor with shape[9] on /device:CPU:0 by allocator cpu":       cause.ExitCode,
		torch + traceback + "KeyError: 'loss'": cause.ExitCode,
		"2026-01-02 03:04:05.678901: E cuda_driver.cc:1] failed to allocate 9G from device: CUDA_ERROR_OUT_OF_MEMORY\nno such file": cause.ExitCode,
	} {
		assert.EqualValues(t, want, w.After(t.Context(), failed, stderr).Cause, stderr)
	}
	assert.Empty(t, w.After(t.Context(), &pb.Outcome{}, torch).Cause, "it got over it")

	fixture.SMI{Query: "uuid, gpu_recovery_action\nGPU-a, Reset"}.Install(t, w.dir)
	assert.Contains(t, w.After(t.Context(), failed, "").Reason, "The command exited with code 1, and its GPU GPU-a is faulty: the card needs a reset")
	assert.Empty(t, w.After(t.Context(), &pb.Outcome{}, "").Cause)
}

func TestASlowAnswerLeavesTheUseUnknown(t *testing.T) {
	w, _ := watch(t, nil, figures("0, 0"), byUUID("GPU-a"))
	w.noteWait(3 * time.Second)
	assert.Equal(t, notUsed, w.at(22, figures("0, 0")).verdict())
	w.noteWait(8 * time.Second)
	assert.Equal(t, "unknown", w.at(31, figures("0, 0")).verdict())
}
