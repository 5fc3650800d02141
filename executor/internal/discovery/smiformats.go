package discovery

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
)

var (
	uuidPattern = regexp.MustCompile(`^GPU(-[0-9A-Za-z]+)+$`)
	gpuLine     = regexp.MustCompile(`^GPU \d+: .*\(UUID: (GPU-[^)\s]+)\)`)
	migLine     = regexp.MustCompile(`^\s+(MIG.*?)\s+Device\s+\d+: \(UUID: (MIG-[^)\s]+)\)`)
)

// parseQuery reads the output of nvidia-smi --query-gpu=… --format=csv, with or
// without nounits. It needs the uuid column; a value that nvidia-smi could not
// give is left empty.
func parseQuery(text string) (smiListing, error) {
	rows, err := smi.Rows(text)
	if err != nil {
		return smiListing{}, err
	}
	var listed smiListing
	for position, row := range rows {
		field := row.Value
		index, err := strconv.Atoi(field("index"))
		if err != nil {
			index = position
		}
		if slices.ContainsFunc(listed.gpus, func(g smiGPU) bool { return g.index == index }) {
			return smiListing{}, fmt.Errorf("it lists GPU %d twice", index)
		}
		if !uuidPattern.MatchString(field("uuid")) {
			return smiListing{}, fmt.Errorf("GPU %d has %q for a UUID", index, row["uuid"])
		}
		listed.driverVersion = cmp.Or(listed.driverVersion, field("driver_version"))
		listed.gpus = append(listed.gpus, smiGPU{index, gpu.Card{
			UUID: field("uuid"), BusID: gpu.ParseBusID(field("pci.bus_id")), Model: field("name"), MemoryMiB: gpu.ParseMiB(field("memory.total")),
		}})
	}
	slices.SortFunc(listed.gpus, func(a, b smiGPU) int { return cmp.Compare(a.index, b.index) })
	return listed, nil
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

// parseNodes reads the output of nvidia-smi -q -x, and maps UUIDs to the names of device nodes.
func parseNodes(text string) map[string]string {
	var log struct {
		GPUs []struct {
			UUID  string `xml:"uuid"`
			Minor string `xml:"minor_number"`
		} `xml:"gpu"`
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.Strict = false   // the names of processes are not escaped
	_ = decoder.Decode(&log) // the GPUs before a fault stand
	nodes := map[string]string{}
	for _, g := range log.GPUs {
		nodes[strings.TrimSpace(g.UUID)] = gpu.NodeOfMinor(strings.TrimSpace(g.Minor))
	}
	return nodes
}
