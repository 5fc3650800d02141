package discovery

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	pb "github.com/tfmesos/tfmesos/proto"
)

// eachSample checks own, and then each real output whose name matches pattern.
func eachSample(t *testing.T, pattern, own string, check func(t *testing.T, text string)) {
	samples := fixture.Samples(t, pattern)
	samples["own"] = own
	for name, text := range samples {
		t.Run(name, func(t *testing.T) { check(t, text) })
	}
}

func findAll(pattern, text string) []string {
	return regexp.MustCompile(pattern).FindAllString(text, -1)
}

func TestParseQueryTakesAnyOrderOfColumnsAndRows(t *testing.T) {
	listed, err := parseQuery("memory.total [MiB], name, uuid, pci.bus_id, index\r\n" +
		"15360, Tesla T4, GPU-b, [Not Supported], 10\r\n" +
		"[N/A], Tesla K80, GPU-a, 0000000F:01:00.0, 9\r\n" +
		"WARNING: infoROM is corrupted at gpu 0000:01:00.0\r\n")
	require.NoError(t, err)
	assert.Equal(t, []smiGPU{
		{9, gpu.Card{UUID: "GPU-a", Model: "Tesla K80", BusID: "000f:01:00.0"}},
		{10, gpu.Card{UUID: "GPU-b", Model: "Tesla T4", MemoryMiB: 15360}},
	}, listed.gpus)
}

func TestParseQueryRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "empty",
		"index, name\n0, T4\n":              "no uuid column",
		"index, uuid\n0\n":                  "wrong number of fields",
		"index, uuid\n0, [Unknown Error]\n": `GPU 0 has "[Unknown Error]" for a UUID`,
		"index, uuid\n0, GPU-a\n0, GPU-b\n": "GPU 0 twice",
	} {
		_, err := parseQuery(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestQuerySamples(t *testing.T) {
	const own = "index, uuid, name, memory.used [MiB], memory.total [MiB]\n0, GPU-0a, Tesla T4, 3 MiB, 15360 MiB\n"
	eachSample(t, "smi-query-*", own, func(t *testing.T, text string) {
		listed, err := parseQuery(text)
		require.NoError(t, err)
		require.Len(t, listed.gpus, strings.Count(text, "GPU-"))
		lines := strings.Split(text, "\n")
		for i, g := range listed.gpus {
			row := lines[i+1]
			assert.Equal(t, findAll(`GPU-[0-9a-f-]+`, row), []string{g.UUID})
			assert.Equal(t, findAll(`(NVIDIA|GeForce|Tesla) [^,]+`, row), []string{g.Model})
			assert.Equal(t, strings.ToLower(strings.Join(findAll(`\w{4}:\w+:\w+\.\d`, row), "")), string(g.BusID))
			if sizes := findAll(`\d+ MiB`, row); len(sizes) > 0 {
				assert.Equal(t, sizes[len(sizes)-1], fmt.Sprint(g.MemoryMiB, " MiB"))
			}
		}
	})
}

func TestListSamples(t *testing.T) {
	const own = "GPU 0: A100 (UUID: GPU-0a)\n  MIG 1g.5gb      Device  0: (UUID: MIG-1b)\nGPU 1: T4 (UUID: GPU-2c)\n"
	eachSample(t, "smi-L-*", own, func(t *testing.T, text string) {
		var ids []string
		for id, parts := range parseList(text) {
			ids = append(ids, "UUID: "+id)
			for _, part := range parts {
				ids = append(ids, "UUID: "+part.id)
			}
		}
		assert.ElementsMatch(t, findAll(`UUID: [^)]+`, text), ids)
	})
}

// The expectation comes from the lower half of the matrix, cut at its tabs; the parser reads the upper half.
func TestTopologySamples(t *testing.T) {
	const own = "\t\x1b[4mGPU0\tGPU1\tGPU2\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m\n" +
		"GPU0\t X \tNV18\tSOC\tPIX\t0-7\t0\t\tN/A\nGPU1\tNV18\t X \tNODE\tSYS\t0-7\t0\t\tN/A\nGPU2\tSOC\tNODE\t X \tSYS\t8-15\t1\t\tN/A\n" +
		"NIC0\tPIX\tSYS\tSYS\t X \n\nLegend:\n\n  X    = Self\n"
	eachSample(t, "topo-*", own, func(t *testing.T, text string) {
		rows := findAll(`(?m)^GPU\d+\t.*`, text)
		require.NotEmpty(t, rows)
		gpus := map[int]*pb.FoundGPU{}
		var want []string
		for i, row := range rows {
			gpus[i] = &pb.FoundGPU{Uuid: fmt.Sprint(i)}
			for j, kind := range strings.Split(row, "\t")[1 : i+1] {
				want = append(want, fmt.Sprint(j, " ", strings.Replace(kind, "SOC", "SYS", 1), " ", i))
			}
		}
		assert.ElementsMatch(t, want, describe(&pb.Discovery{Links: applyTopology(text, gpus)}))

		for i, row := range rows {
			if numa := findAll(`\t\d+(\t|$)`, row); numa == nil {
				assert.Nil(t, gpus[i].NumaNode)
			} else if assert.NotNil(t, gpus[i].NumaNode) {
				assert.Equal(t, strings.TrimSpace(numa[0]), fmt.Sprint(*gpus[i].NumaNode))
			}
		}
	})
}
