package gpu

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// pluginJSON has the shape of nvidia-docker's /gpu/info/json. No minor equals its index.
const pluginJSON = `{"Version":{"Driver":"384.81","CUDA":"9.0"},"Devices":[
{"UUID":"GPU-a","Path":"/dev/nvidia2","Model":"Tesla K80","Power":149,"PCI":{"BusID":"0000:04:00.0","BAR1":16384},
 "Memory":{"ECC":true,"Global":11439},"Topology":[{"BusID":"0000:05:00.0","Link":6}]},
{"UUID":"GPU-b","Path":"/dev/nvidia0","Model":null,"PCI":{"BusID":"0000:05:00.0"},"Memory":{"Global":null},"Topology":null},
{"UUID":"GPU-c","Path":"/dev/nvidia1"}]}
`

var (
	gpuA = Device{ID: "GPU-a", Path: "/dev/nvidia2", BusID: "0000:04:00.0", Model: "Tesla K80", MemoryMiB: 11439}
	gpuB = Device{ID: "GPU-b", Path: "/dev/nvidia0", BusID: "0000:05:00.0"}
	gpuC = Device{ID: "GPU-c", Path: "/dev/nvidia1"}

	pluginBlob = pack(pluginJSON)
)

func pack(body string) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write([]byte(body))
	_ = w.Close()
	return base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

// agent reads a value of mesos-agent's --attributes.
func agent(flag string) Host { return Describe(attributesOf(flag), nil) }

func attributesOf(flag string) map[string]string {
	attributes := map[string]string{}
	for entry := range strings.SplitSeq(flag, ";") {
		name, value, _ := strings.Cut(entry, ":")
		attributes[name] = value
	}
	return attributes
}

func TestAttributesAlone(t *testing.T) {
	all := []Device{gpuA, gpuB, gpuC}
	for name, c := range map[string]struct {
		flag    string
		runtime Runtime
		devices []Device
	}{
		"nothing":                {"rack:a", RuntimeGPUs, nil},
		"a label named gpus":     {"gpus:tesla", RuntimeGPUs, nil},
		"UUIDs":                  {"gpu_ids:GPU-b,GPU-a;gpu_runtime:cdi", RuntimeCDI, []Device{{ID: "GPU-b"}, {ID: "GPU-a"}}},
		"one index":              {"gpu_ids:0;gpu_runtime:nvidia", RuntimeNvidia, []Device{{ID: "0"}}},
		"inventory":              {"gpus:" + pluginBlob, RuntimeDevices, all},
		"padded inventory":       {"gpus:" + pluginBlob + "==", RuntimeDevices, all},
		"inventory and runtime":  {"gpu_runtime:gpus;gpus:" + pluginBlob, RuntimeGPUs, all},
		"part of an inventory":   {"gpu_ids:GPU-c,0;gpus:" + pluginBlob, RuntimeDevices, []Device{gpuC, gpuA}},
		"simulated with runtime": {"gpu_simulated:/sim;gpu_runtime:cdi;gpus:" + pluginBlob, RuntimeDevices, all},
	} {
		t.Run(name, func(t *testing.T) {
			h := agent(c.flag)
			assert.Empty(t, h.Problem)
			assert.Equal(t, c.runtime, h.Runtime)
			assert.Equal(t, c.devices, h.Devices)
		})
	}
}

func TestAProblemSaysHowToMendItAndStopsEveryGPUTask(t *testing.T) {
	inventoryWith := func(old, replacement string) string {
		return "gpus:" + pack(strings.Replace(pluginJSON, old, replacement, 1))
	}
	for name, c := range map[string]struct{ flag, want string }{
		"unknown runtime":    {"gpu_runtime:podman", `"podman": set it to gpus, nvidia, cdi, devices or mesos`},
		"no inventory":       {"gpu_runtime:devices;gpu_ids:GPU-a", "needs the device path.*/mesos/cli"},
		"no path":            {inventoryWith("/dev/nvidia1", ""), "needs the device path"},
		"bad path":           {inventoryWith("/dev/nvidia1", "nvidia1"), "not a device path"},
		"no driver":          {inventoryWith("384.81", ""), "no driver version"},
		"bad driver":         {inventoryWith("384.81", "384:81"), "not a driver version"},
		"bad UUID":           {inventoryWith("GPU-c", "all"), `"all" is not a GPU's UUID`},
		"repeated UUID":      {inventoryWith("GPU-c", "GPU-a"), "lists GPU-a twice"},
		"cut short":          {"gpus:" + pluginBlob[:80], "cut short.*whole output"},
		"start missing":      {"gpus:" + pluginBlob[8:], "damaged"},
		"not JSON":           {"gpus:" + pack("hello"), "not nvidia-docker's JSON"},
		"too large":          {"gpus:" + pack(pluginJSON+strings.Repeat(" ", maxInventoryBytes)), "more than 1024 KiB"},
		"a word for an id":   {"gpu_ids:all", "gpu_ids.*nvidia-smi -L"},
		"one GPU, two names": {"gpu_ids:GPU-a,0;gpus:" + pluginBlob, "GPU-a is listed twice"},
		"relative folder":    {"gpu_simulated:sim", "absolute path"},
		"only a folder":      {"gpu_simulated:/sim", "tfmesos simulate-gpus"},
	} {
		t.Run(name, func(t *testing.T) {
			h := agent(c.flag)
			assert.Regexp(t, c.want, h.Problem)
			_, err := h.Resolve("GPU-a")
			assert.EqualError(t, err, h.Problem)
			_, err = h.Identify(1)
			assert.EqualError(t, err, h.Problem)
		})
	}
}

func TestADamagedInventoryNeverYieldsOtherDevices(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		blob := []byte(pluginBlob)
		blob[rapid.IntRange(0, len(blob)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		if h := Describe(map[string]string{"gpus": string(blob)}, nil); h.Problem == "" {
			assert.Equal(t, []Device{gpuA, gpuB, gpuC}, h.Devices)
		}
	})
}

func TestResolve(t *testing.T) {
	for _, c := range []struct {
		flag, item string
		want       Device
	}{
		{"", "GPU-x", Device{ID: "GPU-x"}},
		{"", "3", Device{ID: "3"}},
		{"", "MIG-GPU-x/1/0", Device{ID: "MIG-GPU-x/1/0"}},
		{"gpus:" + pluginBlob, "GPU-b", gpuB},
		{"gpus:" + pluginBlob, "0", gpuA},
		{"gpu_runtime:cdi;gpus:" + pluginBlob, "MIG-x", Device{ID: "MIG-x"}},
		// A place in gpu_ids is not an index.
		{"gpu_ids:GPU-c,GPU-b;gpus:" + pluginBlob, "0", gpuA},
		{"gpu_ids:GPU-c,GPU-b", "0", Device{ID: "0"}},
	} {
		d, err := agent(c.flag).Resolve(c.item)
		require.NoError(t, err, c.item)
		assert.Equal(t, c.want, d)
	}

	for _, item := range []string{"all", "none", "void", "", "-1", "01", "GPU-", "gpu-a", "GPU-a,GPU-b", `GPU-a"`, "GPU-a\n"} {
		_, err := agent("").Resolve(item)
		assert.ErrorContains(t, err, "nvidia-smi -L", "%q", item)
	}
	_, err := agent("gpus:" + pluginBlob).Resolve("3")
	assert.ErrorContains(t, err, "no GPU 3 in the agent's inventory of 3")
	_, err = agent("gpus:" + pluginBlob).Resolve("GPU-x")
	assert.ErrorContains(t, err, "needs the device path of GPU-x")
}

func TestIdentify(t *testing.T) {
	devices, err := agent("gpus:" + pluginBlob).Identify(2)
	require.NoError(t, err)
	assert.Equal(t, []Device{gpuA, gpuB, gpuC}, devices, "an offer may hold only some of the agent's GPUs")

	_, err = agent("").Identify(4)
	require.Error(t, err)
	assert.Regexp(t, "gpus:4 but does not say which.*agent-config.*nvidia-smi -L.*--resources='gpu_ids:{", err.Error())
	_, err = agent("gpu_ids:GPU-a").Identify(2)
	assert.ErrorContains(t, err, "names only 1")
}

func TestAgentFlags(t *testing.T) {
	resources, attributes := Host{Runtime: RuntimeGPUs}.AgentFlags()
	assert.Empty(t, resources+attributes)

	h := Host{Runtime: RuntimeCDI, Driver: "384.81", Devices: []Device{gpuA, gpuB}}
	resources, attributes = h.AgentFlags()
	assert.Equal(t, "gpu_ids:{GPU-a,GPU-b}", resources)
	assert.Equal(t, "gpu_ids:GPU-a,GPU-b;gpu_runtime:cdi", attributes, "nothing that a reboot or an upgrade changes")

	h.Runtime, h.Simulated = RuntimeDevices, "/sim"
	_, attributes = h.AgentFlags()
	assert.EqualExportedValues(t, h, agent(attributes))
}
