package gpu

import (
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
	Node string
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
			if minor, err := strconv.ParseUint(value, 10, 16); err == nil {
				card.Node = "nvidia" + strconv.FormatUint(minor, 10)
			}
		}
	}
	return card
}

// readCards returns the GPUs that a driver lists, which may include some that the task cannot open.
func readCards(driverDir string) []Card {
	dir := filepath.Join(driverDir, "gpus")
	entries, _ := os.ReadDir(dir) // no driver, no cards
	var cards []Card
	for _, entry := range entries {
		if text, err := os.ReadFile(filepath.Join(dir, entry.Name(), "information")); err == nil {
			cards = append(cards, ParseInformation(string(text)))
		}
	}
	return cards
}
