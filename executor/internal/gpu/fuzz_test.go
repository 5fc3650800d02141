package gpu

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzInformation(f *testing.F) {
	f.Add("Model: T4\nGPU UUID: GPU-a\nBus Location: 0000:3b:00.0\nDevice Minor: 2\nMemory: 2048 MiB\n")
	f.Add("device: 0, name: T4, pci bus id: 00000000:3B:00.0, uuid: GPU-a")
	f.Fuzz(func(t *testing.T, text string) {
		card := ParseInformation(text)
		require.Regexp(t, `^(nvidia\d+)?$`, card.Node)
		require.GreaterOrEqual(t, card.MemoryMiB, int64(0))
		for _, id := range []BusID{card.BusID, ParseBusID(text), ParseDescription(text).BusID} {
			require.Equal(t, id, ParseBusID(string(id)), "an address has one spelling")
		}
	})
}
