package usage

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
	pb "github.com/tfmesos/tfmesos/proto"
)

var query = []string{"--query-gpu=index,uuid,pci.bus_id,memory.used,memory.total,utilization.gpu", "--format=csv"}

// read returns a sample of each allocated GPU, from what nvidia-smi printed and how it ended.
func read(allocation *gpu.Allocation, output smi.Output, exit error) []*pb.GPUSample {
	rows, err := smi.Rows(output.Stdout)
	switch {
	case err != nil && output.Words() == "" && exit != nil:
		return unknown(allocation, fmt.Sprintf("nvidia-smi failed: %.*q", smi.MaxQuoted, exit))
	case err != nil:
		return unknown(allocation, fmt.Sprintf("nvidia-smi says %.*q", smi.MaxQuoted, output.Words()))
	}

	samples := unknown(allocation, "nvidia-smi does not list it")
	for i, g := range allocation.GPUs {
		at := slices.IndexFunc(rows, func(row smi.Row) bool { return describes(row, g, allocation, len(rows)) })
		switch {
		case g.IsSlice():
			samples[i].Problem = "nvidia-smi has no figures for a MIG slice"
		case at >= 0:
			samples[i] = figures(g.ID, rows[at])
		}
	}
	return samples
}

// describes goes by the surest name that the GPU has.
func describes(row smi.Row, g gpu.GPU, allocation *gpu.Allocation, listed int) bool {
	switch {
	case g.UUID != "":
		return g.MayBe(row.Value("uuid"))
	case g.BusID != "":
		return g.BusID == gpu.ParseBusID(row.Value("pci.bus_id"))
	case allocation.Container: // which numbers its GPUs anew
		return listed == 1 && len(allocation.GPUs) == 1
	}
	return g.ID == row.Value("index")
}

func figures(id string, row smi.Row) *pb.GPUSample {
	sample := &pb.GPUSample{Id: id, MemoryUsedMib: amount(row, "memory.used", "MiB"), MemoryTotalMib: amount(row, "memory.total", "MiB")}
	if percent := amount(row, "utilization.gpu", "%"); percent != nil && *percent <= 100 {
		sample.Percent = new(uint32(*percent))
	} else {
		sample.Problem = fmt.Sprintf("nvidia-smi gives %.40q for its use", row["utilization.gpu"])
	}
	return sample
}

func amount(row smi.Row, name, unit string) *int64 {
	n, err := strconv.ParseUint(strings.TrimSpace(strings.TrimSuffix(row.Value(name), unit)), 10, 63)
	if err != nil {
		return nil
	}
	return new(int64(n))
}

// unknown returns samples with no figures.
func unknown(allocation *gpu.Allocation, problem string) []*pb.GPUSample {
	samples := make([]*pb.GPUSample, len(allocation.GPUs))
	for i, g := range allocation.GPUs {
		samples[i] = &pb.GPUSample{Id: g.ID, Problem: problem}
	}
	return samples
}
