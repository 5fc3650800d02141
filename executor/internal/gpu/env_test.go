package gpu

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	pb "github.com/tfmesos/tfmesos/proto"
)

func TestGPUsAreNumberedOnlyWhereNumbersCanMeanNoOthers(t *testing.T) {
	uuids := fixture.UUID(3) + "," + fixture.UUID(1)
	for name, c := range map[string]struct {
		launch *pb.Launch
		nodes  []int
		want   string
	}{
		"a container":         {&pb.Launch{Container: true, Gpus: byUUID(3, 1)}, []int{1, 3}, "0,1"},
		"one with a stranger": {&pb.Launch{Container: true, Gpus: byUUID(3, 1)}, []int{0, 1, 3}, uuids},
		"the host":            {&pb.Launch{Gpus: byUUID(3, 1)}, []int{0, 1, 3}, uuids},
		"a slice":             {&pb.Launch{Container: true, Gpus: []*pb.GPU{{Id: "MIG-a", Node: "/dev/nvidia1"}}}, []int{1}, "MIG-a"},
	} {
		a := ResolveIn(c.launch, fixture.Dev(t, c.nodes...), fixture.Driver(t, 0, 1, 2, 3))
		numbered := a.Number()
		assert.Equal(t, c.want, a.Env()["CUDA_VISIBLE_DEVICES"], name)
		assert.Equal(t, c.want == "0,1", numbered, name)
		if numbered {
			assert.Subset(t, a.Env(), map[string]string{"NV_GPU": fixture.UUID(1) + "," + fixture.UUID(3), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
		}
	}
}
