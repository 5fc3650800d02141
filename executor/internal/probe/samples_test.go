package probe

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

func TestSampleDeviceLists(t *testing.T) {
	samples := fixture.Samples(t, "tf-devices-*")
	samples["own"] = `[name: "/device:GPU:0"
device_type: "GPU"
memory_limit: 1024
physical_device_desc: "device: 0, name: Tesla T4, pci bus id: 000f:3b:00.0, compute capability: 7.5"
]`
	for name, text := range samples {
		t.Run(name, func(t *testing.T) {
			tf := tensorflow{Devices: parsePrintedDevices(t, text)}
			checkAgainst := func(busID string) Result {
				c := newCheck(t, fixture.Python3(t), &tf)
				c.Launch.Gpus = []*pb.GPU{{Id: fixture.UUID(2), BusId: busID}}
				c.Allocation = gpu.ResolveIn(c.Launch, fixture.Dev(t, 2), t.TempDir())
				result := c.Run(t.Context())
				assert.Len(t, result.Listing.Devices, strings.Count(text, "device_type:"))
				return result
			}
			_, rest, hasGPU := strings.Cut(text, "pci bus id: ")
			if !hasGPU {
				assertCause(t, checkAgainst("0000:01:00.0"), cause.MissingGPU, "lists no GPU")
				return
			}
			asNvidiaSMI := "0000" + strings.ToUpper(rest[:len("0000:00:00.0")])
			assert.Nil(t, checkAgainst(asNvidiaSMI).Mismatch)
			assertCause(t, checkAgainst("0000:ff:00.0"), cause.WrongGPU, "0000:ff:00.0")
		})
	}
}

func TestSampleLogs(t *testing.T) {
	samples := fixture.Samples(t, "tf-fallback-*")
	samples["own-no-cudnn.log"] = "W dso_loader.cc:64] Could not load dynamic library 'libcudnn.so.7'; dlerror: not found\n"
	causes := map[string]cause.Code{"cudnn.log": cause.MissingLibrary, "device.log": cause.NoDeviceNode, "libcuda.log": cause.NoDriver}
	for name, log := range samples {
		outcome := Check{}.diagnose(answer{}, "No GPU", log)
		require.NotNil(t, outcome, name)
		_, lack, _ := strings.Cut(name, "-no-")
		assert.Equal(t, string(causes[lack]), outcome.Cause, name)
	}
}

// parsePrintedDevices reads what Python prints for the result of list_local_devices.
func parsePrintedDevices(t *testing.T, text string) devices {
	var list devices
	for _, m := range regexp.MustCompile(`(?m)^(?:\[|, )?(\w+): "?(.*?)"?$`).FindAllStringSubmatch(text, -1) {
		if m[1] == "name" {
			list = append(list, fixture.Device{Name: m[2]})
		}
		switch d := &list[len(list)-1]; m[1] {
		case "device_type":
			d.Type = m[2]
		case "physical_device_desc":
			d.Description = m[2]
		case "memory_limit":
			var err error
			d.Memory, err = strconv.ParseInt(m[2], 10, 64)
			require.NoError(t, err)
		}
	}
	return list
}
