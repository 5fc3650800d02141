package discovery

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/tfmesos/tfmesos/proto"
)

// FuzzSMI gives any text to the reader of each of nvidia-smi's formats.
func FuzzSMI(f *testing.F) {
	for _, seed := range []string{
		"index, uuid, name, memory.total [MiB], pci.bus_id\n0, GPU-a, T4, 15360 MiB, 00000000:3B:00.0\n1, GPU-b, [N/A], 1, x",
		"GPU 0: A100 (UUID: GPU-a)\n  MIG 1g.5gb Device 0: (UUID: MIG-b)\n",
		"<nvidia_smi_log><gpu><uuid>GPU-a</uuid><minor_number>1</minor_number></gpu></nvidia_smi_log>",
		"\tGPU0\tGPU1\tNUMA Affinity\nGPU0\t X \tNV2\t0\nGPU1\tNV2\t X \t1\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		listed, _ := parseQuery(text)
		for i, g := range listed.gpus {
			require.Regexp(t, uuidPattern, g.UUID)
			require.True(t, i == 0 || listed.gpus[i-1].index < g.index)
		}
		for uuid := range parseList(text) {
			require.Regexp(t, "^GPU-", uuid)
		}
		for _, node := range parseNodes(text) {
			require.Regexp(t, `^(nvidia\d+)?$`, node)
		}
		for _, link := range applyTopology(text, map[int]*pb.FoundGPU{0: {Uuid: "a"}, 1: {Uuid: "b"}}) {
			require.Equal(t, "ab", link.A+link.B)
		}
	})
}
