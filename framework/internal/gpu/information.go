package gpu

import (
	"fmt"
	"path"
	"strings"
)

// ParseInformation reads a /proc/driver/nvidia/gpus/<bus id>/information file.
// The device's Path lies in devDir, and is empty if the driver is too old to
// give the minor.
func ParseInformation(text, devDir string) (Device, error) {
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(line, ":"); ok {
			fields[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	d := Device{ID: fields["GPU UUID"], BusID: fields["Bus Location"], Model: fields["Model"]}
	if !uuidPattern.MatchString(d.ID) {
		return Device{}, fmt.Errorf("%q is not a GPU's UUID", d.ID)
	}
	if minor := fields["Device Minor"]; indexPattern.MatchString(minor) {
		d.Path = path.Join(devDir, "nvidia"+minor)
	}
	return d, nil
}
