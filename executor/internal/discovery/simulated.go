package discovery

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	pb "github.com/tfmesos/tfmesos/proto"
)

// simulatedGPUs reads a folder of simulated GPUs. One whose node is missing is
// listed all the same: it stands for a broken GPU.
func simulatedGPUs(dir string) *pb.Discovery {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	driver := filepath.Join(dir, "driver")
	// Either file may be absent.
	version, _ := os.ReadFile(filepath.Join(driver, "version"))
	matrix, _ := os.ReadFile(filepath.Join(driver, "topology"))

	d := &pb.Discovery{SimulatedDir: dir, DriverVersion: strings.TrimSpace(string(version))}
	cards := gpu.ReadCards(driver)
	if len(cards) == 0 {
		d.GpuProblem = fmt.Sprintf("There are no simulated GPUs in %s that this user can read; make them there, or name the folder that holds them.", dir)
	}
	byIndex := map[int]*pb.FoundGPU{}
	for index, card := range cards {
		if card.UUID == "" {
			d.GpuProblem = fmt.Sprintf("The simulated GPU in %s has no UUID; remove that folder and make the GPUs again.", filepath.Join(driver, "gpus", string(card.BusID)))
			continue
		}
		byIndex[index] = newFound(card, filepath.Join(dir, "dev", card.Node))
		d.Gpus = append(d.Gpus, byIndex[index])
	}
	d.Indexed = d.GpuProblem == ""
	d.Links = applyTopology(string(matrix), byIndex)
	return d
}
