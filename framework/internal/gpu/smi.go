package gpu

import (
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// parseQuery reads the output of nvidia-smi --query-gpu=… --format=csv, with or
// without nounits, and returns the GPUs in index order. It needs the uuid
// column; a value that nvidia-smi could not give is left empty.
func parseQuery(text string) ([]Device, error) {
	r := csv.NewReader(strings.NewReader(text))
	r.TrimLeadingSpace = true
	r.LazyQuotes = true
	rows, err := r.ReadAll()
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errors.New("it is empty")
	}
	columns := map[string]int{}
	for i, title := range rows[0] {
		name, _, _ := strings.Cut(title, " [") // memory.total [MiB]
		columns[strings.TrimSpace(name)] = i
	}
	if _, ok := columns["uuid"]; !ok {
		return nil, errors.New("it has no uuid column")
	}

	byIndex := map[int]Device{}
	for position, row := range rows[1:] {
		field := func(name string) string {
			i, ok := columns[name]
			if !ok || strings.HasPrefix(row[i], "[") { // [N/A], [Not Supported]
				return ""
			}
			return strings.TrimSpace(row[i])
		}
		index, ok := asIndex(field("index"))
		if !ok {
			index = position
		}
		if _, twice := byIndex[index]; twice {
			return nil, fmt.Errorf("it lists GPU %d twice", index)
		}
		d := Device{ID: field("uuid"), BusID: field("pci.bus_id"), Model: field("name")}
		if !uuidPattern.MatchString(d.ID) {
			return nil, fmt.Errorf("GPU %d has %q for a UUID", index, row[columns["uuid"]])
		}
		if mib, err := strconv.ParseInt(strings.TrimSuffix(field("memory.total"), " MiB"), 10, 64); err == nil {
			d.MemoryMiB = mib
		}
		byIndex[index] = d
	}

	var devices []Device
	for _, index := range slices.Sorted(maps.Keys(byIndex)) {
		devices = append(devices, byIndex[index])
	}
	return devices, nil
}

var (
	gpuLine = regexp.MustCompile(`^GPU \d+: .*\(UUID: (GPU-[^)\s]+)\)`)
	migLine = regexp.MustCompile(`^\s+(MIG.*?)\s+Device\s+\d+: \(UUID: (MIG-[^)\s]+)\)`)
)

// migSlice is a part of a GPU that is in MIG mode.
type migSlice struct {
	id      string
	profile string // "MIG 1g.5gb", or just "MIG" from an old driver
}

// parseList reads the output of nvidia-smi -L. It maps each GPU's UUID to its
// MIG slices, of which most have none.
func parseList(text string) map[string][]migSlice {
	gpus := map[string][]migSlice{}
	var parent string
	for line := range strings.Lines(text) {
		if m := gpuLine.FindStringSubmatch(line); m != nil {
			parent = m[1]
			gpus[parent] = nil
		} else if m := migLine.FindStringSubmatch(line); m != nil && parent != "" {
			gpus[parent] = append(gpus[parent], migSlice{id: m[2], profile: m[1]})
		}
	}
	return gpus
}

// withSlices replaces each GPU that is divided by its slices, since CUDA cannot
// use such a GPU as a whole.
func withSlices(gpus []Device, slicesOf map[string][]migSlice) []Device {
	var devices []Device
	for _, g := range gpus {
		if len(slicesOf[g.ID]) == 0 {
			devices = append(devices, g)
		}
		for _, s := range slicesOf[g.ID] {
			devices = append(devices, Device{ID: s.id, Path: g.Path, BusID: g.BusID, Model: g.Model + " " + s.profile})
		}
	}
	return devices
}
