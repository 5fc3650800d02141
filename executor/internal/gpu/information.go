package gpu

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// A Card is what the driver says about one GPU. Any field may be empty: old
// drivers give no minor number, and a GPU that was never used has no UUID yet.
type Card struct {
	UUID  string
	BusID BusID
	// Node is the name of the device node, such as "nvidia2".
	Node  string
	Model string
	// MemoryMiB is given only by the simulated driver.
	MemoryMiB int64
	// Excluded is set if the driver was told to leave the GPU alone.
	Excluded bool
}

// ParseInformation reads the format of /proc/driver/nvidia/gpus/*/information.
func ParseInformation(text string) Card {
	var card Card
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch strings.TrimSpace(key) {
		case "GPU UUID":
			if isUUID(value) && !strings.Contains(value, "?") {
				card.UUID = value
			}
		case "Bus Location":
			card.BusID = ParseBusID(value)
		case "Device Minor":
			card.Node = NodeOfMinor(value)
		case "Model":
			card.Model = value
		case "Memory":
			card.MemoryMiB = ParseMiB(value)
		case "GPU Excluded", "Blacklisted":
			card.Excluded = value == "Yes"
		}
	}
	return card
}

// NodeOfMinor names the device node of a minor number, or returns "" for a value such as "N/A".
func NodeOfMinor(minor string) string {
	n, err := strconv.ParseUint(minor, 10, 16)
	if err != nil {
		return ""
	}
	return "nvidia" + strconv.FormatUint(n, 10)
}

// ParseMiB reads "2048 MiB" or "2048", and returns 0 for anything else.
func ParseMiB(size string) int64 {
	mib, err := strconv.ParseUint(strings.TrimSuffix(size, " MiB"), 10, 32)
	if err != nil {
		return 0
	}
	return int64(mib)
}

// ReadCards returns the GPUs that a driver lists, in bus order. They may include
// some that this process cannot open. One whose file is unreadable has only its bus id.
func ReadCards(driverDir string) []Card {
	dir := filepath.Join(driverDir, "gpus")
	entries, _ := os.ReadDir(dir) // no driver, no cards
	var cards []Card
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(dir, entry.Name(), "information"))
		card := ParseInformation(string(text))
		card.BusID = cmp.Or(card.BusID, ParseBusID(entry.Name()))
		if card != (Card{}) && !card.Excluded {
			cards = append(cards, card)
		}
	}
	return cards
}
