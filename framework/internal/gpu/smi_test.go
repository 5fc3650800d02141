package gpu

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseQueryTakesAnyOrderOfColumnsAndRows(t *testing.T) {
	devices, err := parseQuery("memory.total [MiB], name, uuid, pci.bus_id, index\r\n" +
		"15360, Tesla T4, GPU-b, [Not Supported], 10\r\n" +
		"[N/A], Tesla K80, GPU-a, 0000000F:01:00.0, 9\r\n")
	require.NoError(t, err)
	assert.Equal(t, []Device{
		{ID: "GPU-a", Model: "Tesla K80", BusID: "0000000F:01:00.0"},
		{ID: "GPU-b", Model: "Tesla T4", MemoryMiB: 15360},
	}, devices)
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
