package simulated

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// withPlugin prepares GPUs whose plugin was built by this test.
func withPlugin(t *testing.T, count int) gpu.Host {
	t.Helper()
	needCompiler(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	host, note, err := prepareCount(t.Context(), t.TempDir(), count)
	require.NoError(t, err)
	require.Empty(t, note)
	return host
}

func needCompiler(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("needs a C compiler: no cc on PATH")
	}
}

func needTensorFlow(t *testing.T) (python string) {
	t.Helper()
	if python = os.Getenv("TFMESOS_TEST_PYTHON"); python == "" {
		t.Skip("needs TensorFlow: set TFMESOS_TEST_PYTHON to the output of scripts/tensorflow.sh --install")
	}
	return python
}

// output runs a program, in exactly env unless that is nil.
func output(t *testing.T, env []string, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env, cmd.Stderr = env, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return string(out)
}

func taskEnv(host gpu.Host, more ...string) []string {
	simulation := host.Access(nil, false).Simulation
	return append([]string{
		"TFMESOS_SIMULATED_DEV=" + simulation.GetDevDir(),
		"TFMESOS_SIMULATED_DRIVER=" + simulation.GetDriverDir(),
		"TF_PLUGGABLE_DEVICE_LIBRARY_PATH=" + pluginPath(host),
	}, more...)
}

func TestThePluginIsCompiledOnce(t *testing.T) {
	first := withPlugin(t, 1)
	t.Setenv("PATH", t.TempDir())

	second, note, err := prepareCount(t.Context(), t.TempDir(), 1)
	require.NoError(t, err)
	assert.Empty(t, note)
	assert.FileExists(t, pluginPath(second))

	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	_, note, err = prepareCount(t.Context(), first.Simulated, 1)
	require.NoError(t, err)
	assert.Empty(t, note, "the folder's own plugin still serves")
}

func TestThePluginNeedsNoParticularLibc(t *testing.T) {
	library, err := elf.Open(pluginPath(withPlugin(t, 1)))
	require.NoError(t, err)
	defer library.Close()

	needed, err := library.ImportedLibraries()
	require.NoError(t, err)
	assert.Empty(t, needed)
	symbols, err := library.ImportedSymbols()
	require.NoError(t, err)
	require.NotEmpty(t, symbols)
	for _, s := range symbols {
		assert.Empty(t, s.Version, s.Name)
		assert.NotRegexp(t, "^(__|TF_)", s.Name, "only standard C and POSIX names are in every libc")
	}
}

func TestThePluginHonoursCUDAVisibleDevices(t *testing.T) {
	host := withPlugin(t, 4)
	lister := filepath.Join(t.TempDir(), "list")
	output(t, nil, "cc", "-o", lister, "testdata/list.c", "-ldl")

	// listed returns the indexes of the GPUs that the plugin lists, by ordinal.
	listed := func(env ...string) (indexes string) {
		for busID := range strings.FieldsSeq(output(t, taskEnv(host, env...), lister, pluginPath(host))) {
			for index, d := range host.Devices {
				if d.BusID == busID {
					indexes += fmt.Sprint(index)
				}
			}
		}
		return indexes
	}
	id := gpu.IDs(host.Devices)

	assert.Equal(t, "0123", listed(), "unset shows all, in bus order")
	for value, want := range map[string]string{
		"":                    "",
		"-1":                  "",
		"all":                 "",
		"0":                   "0",
		"3,1":                 "31",
		"3, 1,":               "31",
		"0,2,-1,1":            "02",
		"1,4,2":               "1",
		"1,,2":                "1",
		"1,1,2":               "1",
		"99999999999999":      "",
		id[2] + "," + id[0]:   "20",
		id[3][:17] + ",1":     "31",
		id[1] + "0":           "",
		"2,GPU-,1":            "2", // a prefix of several
		"2,GPU-none," + id[0]: "2",
	} {
		assert.Equal(t, want, listed("CUDA_VISIBLE_DEVICES="+value), "CUDA_VISIBLE_DEVICES=%s", value)
	}

	change(t, host.Simulated, Change{Faults: map[int]Fault{1: Broken}})
	assert.Equal(t, "023", listed())
	assert.Equal(t, "30", listed("CUDA_VISIBLE_DEVICES="+id[3]+","+id[1]+","+id[0]), "a broken GPU hides no other")
	host = change(t, host.Simulated, Change{Repair: []int{1}, ReloadDriver: "2"}).Host
	assert.Equal(t, "0123", listed())

	change(t, host.Simulated, Change{Faults: map[int]Fault{0: Lost, 2: Reset}})
	assert.Equal(t, "123", listed())
	change(t, host.Simulated, Change{Repair: []int{0, 2}, Faults: map[int]Fault{WholeHost: DriverMismatch}})
	assert.Empty(t, listed())
	divided := change(t, host.Simulated, Change{Repair: []int{WholeHost}, MIG: map[int][]string{0: {"1g.5gb", "1g.5gb"}, 1: nil}}).Host.Devices
	both := "CUDA_VISIBLE_DEVICES=" + divided[0].ID + "," + divided[1].ID
	assert.Equal(t, "23", listed(), "a card in MIG mode cannot be used whole")
	assert.Equal(t, "0", listed(both))
	change(t, host.Simulated, Change{ReloadDriver: "570.86"})
	assert.Equal(t, "00", listed(both))
	host = change(t, host.Simulated, Change{Repair: []int{0, 1}}).Host

	// As in a container that was given only GPUs 1 and 3.
	require.NoError(t, os.Remove(host.Devices[0].Path))
	require.NoError(t, os.Remove(host.Devices[2].Path))
	assert.Equal(t, "13", listed())
	assert.Equal(t, "3", listed("CUDA_VISIBLE_DEVICES=1"), "indexes count what can be reached")
	assert.Equal(t, "3", listed("CUDA_VISIBLE_DEVICES="+id[3]+","+id[0]+","+id[1]), "a UUID opens no node")
}

func TestTheABIIsTensorFlows(t *testing.T) {
	python := needTensorFlow(t)
	needCompiler(t)
	include := strings.TrimSpace(output(t, nil, python, "-c",
		"import importlib.util as u; print(u.find_spec('tensorflow').submodule_search_locations[0] + '/include')"))

	header, err := sources.ReadFile("plugin/abi.h")
	require.NoError(t, err)
	body := `printf("SE_EVENT_COMPLETE %d, TF_Bool %zu\n", SE_EVENT_COMPLETE, sizeof(TF_Bool));` + "\n"
	for _, s := range regexp.MustCompile(`typedef struct (\w+) \{([^}]*)\}`).FindAllSubmatch(header, -1) {
		body += fmt.Sprintf(`printf("%[1]s is %%zu\n", sizeof(%[1]s));`+"\n", s[1])
		for _, member := range regexp.MustCompile(`(\w+);`).FindAllSubmatch(s[2], -1) {
			body += fmt.Sprintf(`printf("%[1]s.%[2]s at %%zu is %%zu\n", offsetof(%[1]s, %[2]s), sizeof(((%[1]s*)0)->%[2]s));`+"\n", s[1], member[1])
		}
	}
	layout := func(dir, header string) string {
		program := filepath.Join(t.TempDir(), "layout")
		text := fmt.Sprintf("#include <stdio.h>\n#include %q\nint main(void) {\n%s}\n", header, body)
		require.NoError(t, os.WriteFile(program+".c", []byte(text), 0o644))
		output(t, nil, "cc", "-I", dir, "-o", program, program+".c")
		return output(t, nil, program)
	}

	ours := layout("plugin", "abi.h")
	assert.Contains(t, ours, "SP_StreamExecutor.host_callback at ")
	assert.Equal(t, layout(include, "tensorflow/c/experimental/stream_executor/stream_executor.h"), ours)
}

func TestTensorFlowListsAndUsesTheGPUs(t *testing.T) {
	python := needTensorFlow(t)
	host := withPlugin(t, 4)
	const list = `
import tensorflow as tf
from tensorflow.python.client import device_lib
for d in device_lib.list_local_devices():
    print(d.name, "SIMULATED" in d.physical_device_desc)
`
	const descend = `
with tf.device("/GPU:1"):
    x = tf.Variable(0.0)
for _ in range(50):
    with tf.GradientTape() as tape:
        loss = (x - 3.0) ** 2
    x.assign_sub(0.25 * tape.gradient(loss, x))
print(x.device.split("/")[-1], round(float(x), 3))
`
	two := "CUDA_VISIBLE_DEVICES=" + host.Devices[3].ID + "," + host.Devices[0].ID
	assert.Equal(t, "/device:CPU:0 False\n/device:GPU:0 True\n/device:GPU:1 True\ndevice:GPU:1 3.0\n",
		output(t, append(os.Environ(), taskEnv(host, two)...), python, "-c", list+descend))
	assert.Equal(t, "/device:CPU:0 False\n",
		output(t, append(os.Environ(), taskEnv(host, "CUDA_VISIBLE_DEVICES=")...), python, "-c", list))
}

func TestKerasFitsWhereRealGPUsWouldUseXLAOrCuDNNOrNCCL(t *testing.T) {
	python := needTensorFlow(t)
	const fit = `
import numpy as np, tensorflow as tf
def fit(layer, **options):
    model = tf.keras.Sequential([layer(1)])
    model.compile("sgd", "mse", **options)
    losses = model.fit(np.ones([8, 2, 1]), np.ones([8, 1]), epochs=2, verbose=0).history["loss"]
    print(layer.__name__, losses[1] < losses[0], model.jit_compile)
fit(tf.keras.layers.LSTM)
fit(tf.keras.layers.Dense)
with tf.distribute.MirroredStrategy().scope():
    print(tf.distribute.get_strategy().num_replicas_in_sync, end=" ")
    fit(tf.keras.layers.GRU)
`
	assert.Equal(t, "LSTM True False\nDense True True\n2 GRU True False\n",
		output(t, append(os.Environ(), taskEnv(withPlugin(t, 2))...), python, "-c", fit))
}
