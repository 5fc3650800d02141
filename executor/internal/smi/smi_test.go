package smi

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/gpu"
)

func toolAt(path string) *Tool {
	return &Tool{Find: func() string { return path }, Timeout: fixture.Patience}
}

func script(t *testing.T, text string) *Tool {
	return toolAt(fixture.WriteFile(t, filepath.Join(t.TempDir(), Name), "#!/bin/sh\n"+text+"\n"))
}

func examine(t *testing.T, answers fixture.SMI) []GPU {
	gpus, err := toolAt(answers.Install(t, t.TempDir())).Examine(t.Context(), nil)
	require.NoError(t, err)
	return gpus
}

func cards(gpus []GPU) (lines []string) {
	for _, g := range gpus {
		fault, _, _ := strings.Cut(g.Fault, ",")
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(g.Index, " ", g.UUID, " ", g.BusID, " ", g.Model, " ", g.MemoryMiB, " ", fault)), " "))
	}
	return lines
}

func TestAQueryHasAnyOrderOfColumnsAndRows(t *testing.T) {
	assert.Equal(t, []string{"9 GPU-a 000f:01:00.0 Tesla K80 0", "10 GPU-b Tesla T4 15360"}, cards(readGPUs(output{stdout: "WARNING: a, b\r\n" +
		"memory.total [MiB], name, uuid, pci.bus_id, index\r\n" +
		"15360, Tesla T4, GPU-b, [Not Supported], 10\r\n" +
		"WARNING: infoROM is corrupted at gpu 0000:01:00.0\r\n" +
		"[N/A], Tesla K80, GPU-a, 0000000F:01:00.0, 9\r\n\r\n"})))
}

func TestRecordedQueriesAndLists(t *testing.T) {
	findAll := func(pattern, text string) []string { return regexp.MustCompile(pattern).FindAllString(text, -1) }
	queries := fixture.Samples(t, "smi-query-*")
	queries["own"] = "index, uuid, name, memory.used [MiB], memory.total [MiB]\n0, GPU-0a, Tesla T4, 3 MiB, 15360 MiB\n"
	for name, text := range queries {
		gpus, lines := readGPUs(output{stdout: text}), strings.Split(text, "\n")
		require.Len(t, gpus, strings.Count(text, "GPU-"), name)
		for i, g := range gpus {
			row := lines[i+1]
			assert.Equal(t, findAll(`GPU-[0-9a-f-]+`, row), []string{g.UUID})
			assert.Equal(t, findAll(`(NVIDIA|GeForce|Tesla) [^,]+`, row), []string{g.Model})
			assert.Equal(t, strings.ToLower(strings.Join(findAll(`\w{4}:\w+:\w+\.\d`, row), "")), string(g.BusID))
			assert.Empty(t, g.Fault)
			if sizes := findAll(`\d+ MiB`, row); len(sizes) > 0 {
				assert.Equal(t, sizes[len(sizes)-1], fmt.Sprint(g.MemoryMiB, " MiB"))
			}
		}
	}

	lists := fixture.Samples(t, "smi-L-*")
	lists["own"] = "GPU 0: A100 (UUID: GPU-0a)\n  MIG 1g.5gb      Device  0: (UUID: MIG-1b)\nGPU 1: T4 (UUID: GPU-2c)\n"
	for name, text := range lists {
		var ids []string
		for id, slices := range readList(text) {
			ids = append(ids, "UUID: "+id)
			for _, slice := range slices {
				ids = append(ids, "UUID: "+slice.ID)
			}
		}
		assert.ElementsMatch(t, findAll(`UUID: [^)]+`, text), ids, name)
	}
}

func TestALostCardCostsOnlyItself(t *testing.T) {
	const heading, good = "index, uuid, pci.bus_id, memory.total [MiB]", "0, GPU-a, 00000000:09:00.0, 100 MiB"
	const lost = "0000:0a:00.0 0 the driver has lost the card"
	for text, want := range map[string]string{
		"echo '" + heading + "\n" + good + "\nUnable to determine the device handle for GPU1: 0000:0A:00.0: Unknown Error'":                 "1 " + lost,
		"echo 'Unable to determine the device handle for GPU1: 0000:0A:00.0: Unknown Error' >&2; echo '" + heading + "\n" + good + "'":      "1 " + lost,
		"echo '" + heading + "\n" + good + "\n1, [GPU is lost], 00000000:0A:00.0, [GPU is lost]'":                                           "1 " + lost,
		"echo '" + heading + "\n" + good + "\n1, [Unknown Error], 00000000:0A:00.0, [Unknown Error]'":                                       "1 " + lost,
		"echo 'Unable to determine the device handle for GPU1: 0000:0A:00.0: Unknown Error'; exit 255":                                      "1 " + lost,
		"echo 'Unable to determine the device handle for GPU0000:0A:00.0: Unknown Error'; exit 255":                                         "-1 " + lost,
		"echo 'Unable to determine the device handle for GPU 0000:0A:00.0: GPU is lost.  Reboot the system to recover this GPU'; exit 15":   "-1 " + lost,
		"echo 'Unable to determine the device handle for gpu 0000:0A:00.0: The NVIDIA kernel module detected an issue, with GPU'; exit 255": "-1 " + lost,
	} {
		tool := script(t, `case "$*" in *'-i 0000:09:00.0') echo '`+heading+"\n"+good+"'; exit;; esac\n"+text)
		gpus, err := tool.Examine(t.Context(), []gpu.BusID{"0000:09:00.0", "0000:0a:00.0"})
		require.NoError(t, err, text)
		assert.ElementsMatch(t, []string{"0 GPU-a 0000:09:00.0 100", want}, cards(gpus), text)
	}
}

func TestAFieldThatTheDriverDoesNotKnowCostsOnlyItself(t *testing.T) {
	const answer = "echo 'uuid, retired_pages.pending\nGPU-a, Yes'"
	gpus, err := script(t, `for field in gpu_recovery_action remapped_rows.pending; do case $1 in *$field*)
		echo "Field \"$field\" is not a valid field to query."; exit 2;; esac; done
		case $1 in *retired_pages.pending*) `+answer+`;; esac`).Examine(t.Context(), nil)
	require.NoError(t, err)
	assert.Contains(t, gpus[0].Fault, "retired_pages.pending")

	gpus, err = script(t, `case $1 in *gpu_recovery_action*) echo 'Invalid query' >&2; exit 2;; esac; echo 'uuid
GPU-a'`).Examine(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"0 GPU-a 0"}, cards(gpus))
}

func TestFaults(t *testing.T) {
	const reset = "`sudo nvidia-smi --gpu-reset -i GPU-a`"
	for cell, fix := range map[string]string{
		"gpu_recovery_action=None": "", "gpu_recovery_action=[N/A]": "", "gpu_recovery_action=[Unknown Error]": "",
		"gpu_recovery_action=Reset": reset, "gpu_recovery_action=Drain and Reset": reset, "gpu_recovery_action=Reboot": "`sudo reboot`",
		"remapped_rows.pending=No": "", "remapped_rows.pending=Yes": reset, "remapped_rows.pending=1": reset,
		"remapped_rows.failure=0": "", "remapped_rows.failure=Yes": "`sudo nvidia-bug-report.sh`",
		"retired_pages.pending=[N/A]": "", "retired_pages.pending=Yes": reset,
		"ecc.errors.uncorrected.volatile.total=0": "", "ecc.errors.uncorrected.volatile.total=3": reset,
		"utilization.gpu=[GPU requires reset]": reset, "utilization.gpu=[GPU is lost]": "`sudo reboot`",
		"compute_mode=Exclusive_Process": "", "compute_mode=Prohibited": "--compute-mode=DEFAULT`",
		"mig.mode.current=Disabled": "", "mig.mode.current=Enabled": "`sudo nvidia-smi -i GPU-a -mig 0`",
	} {
		field, value, _ := strings.Cut(cell, "=")
		fault := examine(t, fixture.SMI{Query: "uuid, " + field + "\nGPU-a, " + value, List: "GPU 0: H100 (UUID: GPU-a)"})[0].Fault
		assert.True(t, strings.HasSuffix(fault, fix) && (fault == "") == (fix == ""), "%s gives %q", cell, fault)
	}
}

func TestOccupants(t *testing.T) {
	for name, c := range map[string]struct{ row, process, want string }{
		"a free card":                       {"0 MiB, 81559 MiB, 0 %, Disabled, Default", "", ""},
		"the moment after a task":           {"0 MiB, 81559 MiB, 100 %, Disabled, Default", "", ""},
		"a stranger":                        {"79000 MiB, 81559 MiB, 0 %, Disabled, Default", "78990 MiB, ./a, b", `by process 7 ("./a, b")`},
		"one that a container cannot see":   {"79000 MiB, 81559 MiB, 0 %, Disabled, Default", "", "does not name"},
		"a quarter, out of sight":           {"19818 MiB, 81559 MiB, 100 %, Disabled, Default", "", "19818 of its 81559 MiB"},
		"a small busy one":                  {"600 MiB, 81559 MiB, 97 %, Disabled, Default", "590 MiB, miner", "`sudo kill 7`"},
		"a small one, with the card's lock": {"600 MiB, 81559 MiB, 0 %, Disabled, Exclusive_Process", "590 MiB, a", "process 7"},
		"MPS's server":                      {"30 MiB, 81559 MiB, 0 %, Disabled, Exclusive_Process", "28 MiB, nvidia-cuda-mps-server", ""},
		"a desktop":                         {"2400 MiB, 8192 MiB, 4 %, Enabled, Default", "", ""},
		"a desktop that plays a film":       {"2400 MiB, 8192 MiB, 60 %, Enabled, Default", "300 MiB, chrome", ""},
		"a stranger beside a desktop":       {"4000 MiB, 8192 MiB, 0 %, Enabled, Default", "3000 MiB, python", "process 7"},
		"no figures":                        {"[N/A], [N/A], 100 %, Disabled, Default", "[N/A], python", ""},
	} {
		answers := fixture.SMI{Query: "uuid, memory.used [MiB], memory.total [MiB], utilization.gpu [%], display_active, compute_mode\nGPU-a, " + c.row}
		if c.process != "" {
			answers.Processes = "gpu_uuid, pid, used_gpu_memory [MiB], process_name\nGPU-other, 8, 1 MiB, x\nGPU-a, 7, " + c.process
		}
		occupant := examine(t, answers)[0].Occupant()
		assert.True(t, strings.Contains(occupant, c.want) && (occupant == "") == (c.want == ""), "%s gives %q", name, occupant)
	}
}

func slicesOf(g GPU) (lines []string) {
	for _, s := range g.Slices {
		line := fmt.Sprint(s.Profile, " ", s.MemoryMiB)
		if s.MemoryUsed != nil {
			line += fmt.Sprint(" ", *s.MemoryUsed, " ", s.Occupant() != "")
		}
		lines = append(lines, line)
	}
	return lines
}

func TestSlicesHaveTheirOwnMemory(t *testing.T) {
	answers := fixture.SMI{
		Query: "uuid, pci.bus_id, mig.mode.current\nGPU-a, 00000000:07:00.0, Enabled",
		List:  "GPU 0: A100 (UUID: GPU-a)\n  MIG 3g.20gb     Device  0: (UUID: MIG-x)\n  MIG 1g.5gb      Device  1: (UUID: MIG-y)\n",
	}
	assert.Equal(t, []string{"MIG 3g.20gb 19073", "MIG 1g.5gb 4768"}, slicesOf(examine(t, answers)[0]), "from the profiles")
	answers.Report = `GPU 00000000:07:00.0
    MIG Device
        Index                             : 1
        FB Memory Usage
            Total                         : 4864 MiB
            Used                          : 4000 MiB
        BAR1 Memory
            Total                         : 8191 MiB
    FB Memory Usage
        Total                             : 40960 MiB
`
	assert.Equal(t, []string{"MIG 3g.20gb 19073", "MIG 1g.5gb 4864 4000 true"}, slicesOf(examine(t, answers)[0]))

	if idle, load, found := fixture.Captured(t, "capture-h100-mig.txt"); found {
		rest := []string{"MIG 2g.20gb 20096 17 false", "MIG 1g.10gb 9984 9 false", "MIG 1g.10gb 9984 9 false"}
		assert.Equal(t, append([]string{"MIG 3g.40gb 40448 26 false"}, rest...), slicesOf(examine(t, idle)[0]))
		loaded := examine(t, load)[0]
		assert.Equal(t, append([]string{"MIG 3g.40gb 40448 11091 true"}, rest...), slicesOf(loaded))
		assert.Empty(t, loaded.Fault+loaded.Occupant())
	}
	if idle, load, found := fixture.Captured(t, "capture-h100.txt"); found {
		free := examine(t, idle)[0]
		assert.Equal(t, []string{"0 GPU-00000000-0000-0000-0000-000000000000 0000:00:09.0 NVIDIA H100 80GB HBM3 81559"}, cards([]GPU{free}))
		assert.Empty(t, free.Occupant())
		assert.Contains(t, examine(t, load)[0].Occupant(), `19818 of its 81559 MiB are in use by process 11345 ("./gpu_burn") and 2 more`)
	}
}

func TestAFailureIsQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"echo 'Failed to initialize NVML: Unknown Error'; exit 255": `nvidia-smi says "Failed to initialize NVML: Unknown Error"`,
		`printf '\377\033[2J' >&2`:                                  `nvidia-smi says "\xff\x1b[2J"`,
		"exit 9":                                                    `nvidia-smi failed: "exit status 9"`,
	} {
		_, err := script(t, text).Sample(t.Context(), nil)
		assert.EqualError(t, err, want)
	}
}

func TestAHungProgramIsKilledAndNoneStartsWhileItRemains(t *testing.T) {
	tool := script(t, "/bin/sleep 1000")
	tool.Timeout = 10 * time.Millisecond
	_, err := tool.Sample(t.Context(), nil)
	require.EqualError(t, err, "nvidia-smi did not answer within 10ms")
	fixture.Await(t, tool.hung.gone, "nvidia-smi to be killed")

	tool, gone := script(t, "echo 'uuid\nGPU-a'"), make(chan struct{})
	tool.hung = &HungError{gone: gone}
	_, err = tool.Sample(t.Context(), nil)
	require.ErrorContains(t, err, "did not answer")
	close(gone)
	_, err = tool.Sample(t.Context(), nil)
	assert.NoError(t, err)
}

// FuzzSMI gives any text to the reader of each of nvidia-smi's formats.
func FuzzSMI(f *testing.F) {
	for _, seed := range []string{
		"index, uuid, name, memory.total [MiB], pci.bus_id\n0, GPU-a, T4, 15360 MiB, 00000000:3B:00.0\n1, GPU-b, [N/A], 1, x",
		"Unable to determine the device handle for GPU1: 0000:0A:00.0: Unknown Error",
		"GPU 0: A100 (UUID: GPU-a)\n  MIG 1g.5gb Device 0: (UUID: MIG-b)\n",
		"GPU 00000000:07:00.0\n    MIG Device\n        Index : 0\n        FB Memory Usage\n            Used : 1 MiB\n",
		"<nvidia_smi_log><gpu><uuid>GPU-a</uuid><minor_number>1</minor_number></gpu></nvidia_smi_log>",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, g := range readGPUs(output{stdout: text}) {
			require.True(t, uuidPattern.MatchString(g.UUID) || g.Lost() && g.Fault != "")
		}
		for uuid := range readList(text) {
			require.Regexp(t, "^GPU-", uuid)
		}
		readSliceMemory(text, []GPU{{Card: gpu.Card{BusID: "0000:07:00.0"}, Slices: []Slice{{}}}})
		for _, node := range readNodes(text) {
			require.Regexp(t, `^(nvidia\d+)?$`, node)
		}
	})
}
