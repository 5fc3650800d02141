package gpu

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

func byUUID(minors ...int) []*pb.GPU {
	var gpus []*pb.GPU
	for _, minor := range minors {
		gpus = append(gpus, &pb.GPU{Id: fixture.UUID(minor)})
	}
	return gpus
}

func TestParseBusID(t *testing.T) {
	for text, want := range map[string]BusID{
		"0000:00:1e.0": "0000:00:1e.0", "00000000:00:1E.0": "0000:00:1e.0", "0000000F:01:00.0": "000f:01:00.0",
		"3b:00.1": "0000:3b:00.1", "<undefined>": "", "": "", "0000:00:1e": "",
	} {
		assert.Equal(t, want, ParseBusID(text), text)
	}
}

func TestParseMiB(t *testing.T) {
	for text, want := range map[string]int64{"2048 MiB": 2048, "2048": 2048, "[N/A]": 0, "99999999999999999999 MiB": 0} {
		assert.Equal(t, want, ParseMiB(text), text)
	}
}

func TestParseInformation(t *testing.T) {
	assert.Equal(t, Card{BusID: "0000:04:00.0"},
		ParseInformation("GPU UUID: \t GPU-????????-????-????-????-????????????\nBus Location: \t 0000:04:00.0\n"))

	samples := fixture.Samples(t, "proc-information-*")
	samples["own"] = "Model: \t\t Tesla T4\nGPU UUID: \t " + fixture.UUID(1) + "\nBus Location: \t 0002:3b:00.0\nDevice Minor: \t 11\n"
	for name, text := range samples {
		after := func(key string) string {
			_, rest, _ := strings.Cut(text, key)
			return strings.Fields(rest)[0]
		}
		want := Card{Model: regexp.MustCompile(`(GeForce|Tesla) .+`).FindString(text), UUID: after("GPU UUID:"), BusID: BusID(after("Bus Location:"))}
		if strings.Contains(text, "Device Minor:") {
			want.Node = "nvidia" + after("Device Minor:")
		}
		assert.Equal(t, want, ParseInformation(text), name)
	}
}

func TestEnv(t *testing.T) {
	twoUUIDs := fixture.UUID(3) + "," + fixture.UUID(1)
	for name, c := range map[string]struct {
		launch         *pb.Launch
		visible, order string
	}{
		"UUIDs":                  {&pb.Launch{Container: true, Gpus: byUUID(3, 1)}, twoUUIDs, ""},
		"indexes on the host":    {&pb.Launch{Gpus: []*pb.GPU{{Id: "3"}, {Id: "1"}}}, "3,1", "PCI_BUS_ID"},
		"indexes in a container": {&pb.Launch{Container: true, Gpus: []*pb.GPU{{Id: "3"}, {Id: "1"}}}, "0,1", "PCI_BUS_ID"},
		"indexes that resolve": {&pb.Launch{Container: true, Gpus: []*pb.GPU{
			{Id: "0", Node: "/dev/nvidia3"}, {Id: "2", BusId: fixture.BusID(1)}}}, twoUUIDs, ""},
	} {
		env := ResolveIn(c.launch, "/dev", fixture.Driver(t, 0, 1, 2, 3)).Env()
		assert.Equal(t, c.visible, env["CUDA_VISIBLE_DEVICES"], name)
		assert.Equal(t, c.visible, env["NV_GPU"], name)
		assert.Equal(t, c.order, env["CUDA_DEVICE_ORDER"], name)
	}

	driver := fixture.Driver(t, 0)
	launch := &pb.Launch{Simulation: &pb.Simulation{DevDir: "/sim/dev", DriverDir: driver}}
	want := map[string]string{
		"NV_GPU": "", "CUDA_VISIBLE_DEVICES": "", "NVIDIA_VISIBLE_DEVICES": "void",
		"TFMESOS_SIMULATED_DEV": "/sim/dev", "TFMESOS_SIMULATED_DRIVER": driver,
	}
	assert.Equal(t, want, Resolve(launch).Env())
	want["TF_PLUGGABLE_DEVICE_LIBRARY_PATH"] = fixture.WriteFile(t, filepath.Join(driver, "lib64/libsimulated_gpu.so"), "")
	assert.Equal(t, want, Resolve(launch).Env())
}

func TestCheckNodes(t *testing.T) {
	all := []int{0, 1, 2, 3}
	slices := []*pb.GPU{{Id: "MIG-a"}, {Id: "MIG-b"}}
	for name, c := range map[string]struct {
		host        bool
		gpus        []*pb.GPU
		dev, driver []int
		cause       cause.Code
	}{
		"exact":                     {gpus: byUUID(3, 1), dev: []int{1, 3}, driver: all},
		"none":                      {driver: all},
		"one missing":               {gpus: byUUID(3, 1), dev: []int{1}, driver: all, cause: cause.NoDeviceNode},
		"one too many":              {gpus: byUUID(1), dev: []int{1, 2}, driver: all, cause: cause.ExtraGPU},
		"one for a CPU task":        {dev: []int{2}, driver: all, cause: cause.ExtraGPU},
		"another":                   {gpus: byUUID(1), dev: []int{2}, driver: all, cause: cause.WrongGPU},
		"another, alone in /proc":   {gpus: byUUID(1), dev: []int{2}, driver: []int{2}, cause: cause.WrongGPU},
		"a stale minor number":      {gpus: []*pb.GPU{{Id: fixture.UUID(1), Node: "/dev/nvidia2"}}, dev: []int{2}, driver: all, cause: cause.WrongGPU},
		"the beginning of a UUID":   {gpus: []*pb.GPU{{Id: fixture.UUID(1)[:12]}}, dev: []int{1}, driver: all},
		"unknown minors":            {gpus: byUUID(0, 1), dev: []int{5, 12}},
		"unknown minors, too few":   {gpus: byUUID(0, 1), dev: []int{5}, cause: cause.NoDeviceNode},
		"unknown minors, too many":  {gpus: byUUID(0), dev: []int{5, 6}, cause: cause.ExtraGPU},
		"an index is not a minor":   {gpus: []*pb.GPU{{Id: "0"}}, dev: []int{2}, driver: all},
		"slices of one GPU":         {gpus: slices, dev: []int{0}, driver: all},
		"slices without their GPU":  {gpus: slices, driver: all, cause: cause.NoDeviceNode},
		"host":                      {host: true, gpus: byUUID(1), dev: all, driver: all},
		"host, unknown minors":      {host: true, gpus: byUUID(1), dev: all},
		"host, CPU task":            {host: true, dev: all, driver: all},
		"host, the task's own gone": {host: true, gpus: byUUID(1), dev: []int{0, 2}, driver: all, cause: cause.NoDeviceNode},
	} {
		launch := &pb.Launch{Container: !c.host, Gpus: c.gpus}
		nodes := ResolveIn(launch, fixture.Dev(t, c.dev...), fixture.Driver(t, c.driver...)).CheckNodes()
		assert.Equal(t, string(c.cause), nodes.Mismatch.GetCause(), "%s: %v", name, nodes.Mismatch)
	}
}

func TestANodeMustOpen(t *testing.T) {
	dev := fixture.Dev(t)
	require.NoError(t, os.Symlink("nowhere", filepath.Join(dev, "nvidia1")))
	a := ResolveIn(&pb.Launch{Container: true, Gpus: byUUID(1)}, dev, t.TempDir())
	assert.Equal(t, string(cause.NoDeviceNode), a.CheckNodes().Mismatch.GetCause())

	require.NoError(t, os.Symlink(os.DevNull, filepath.Join(dev, "dxg")))
	assert.Equal(t, Nodes{Gateway: filepath.Join(dev, "dxg")}, a.CheckNodes(), "WSL has no node per GPU")
}
