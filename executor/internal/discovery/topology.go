package discovery

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	pb "github.com/tfmesos/tfmesos/proto"
)

var (
	ansiCode = regexp.MustCompile("\x1b\\[[0-9;]*m")
	linkKind = regexp.MustCompile(`^(NV[1-9][0-9]?|PIX|PXB|PHB|NODE|SYS)$`)
	// Titles of several words become one, so that any white space can separate cells.
	joinTitles = strings.NewReplacer("CPU Affinity", "cpus", "NUMA Affinity", "numa", "GPU NUMA ID", "gpu-numa")
)

// applyTopology reads the matrix of nvidia-smi topo -m, given the GPUs by
// index. It returns their links, and fills in the NUMA nodes that they lack.
func applyTopology(matrix string, gpus map[int]*pb.FoundGPU) []*pb.Link {
	var titles []string
	var links []*pb.Link
	for line := range strings.Lines(joinTitles.Replace(ansiCode.ReplaceAllString(matrix, ""))) {
		cells := strings.Fields(line)
		if len(cells) == 0 {
			continue
		}
		row, isGPU := gpuIndex(cells[0])
		if isGPU && !slices.Contains(cells, "X") {
			titles = cells
			continue
		}
		if !isGPU || gpus[row] == nil {
			continue
		}
		for i, cell := range cells[1:min(len(cells), len(titles)+1)] {
			if cell == "SOC" { // the name of SYS until 2017
				cell = "SYS"
			}
			switch column, isGPU := gpuIndex(titles[i]); {
			case isGPU && column > row && gpus[column] != nil && linkKind.MatchString(cell):
				links = append(links, &pb.Link{A: gpus[row].Uuid, B: gpus[column].Uuid, Kind: cell})
			case titles[i] == "numa" && gpus[row].NumaNode == nil:
				gpus[row].NumaNode = parseNUMANode(cell)
			}
		}
	}
	return links
}

func gpuIndex(label string) (int, bool) {
	digits, ok := strings.CutPrefix(label, "GPU")
	index, err := strconv.Atoi(digits)
	return index, ok && err == nil
}
