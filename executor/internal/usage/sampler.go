package usage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
	pb "github.com/tfmesos/tfmesos/proto"
)

const timeout = 10 * time.Second

// sampler asks the nvidia-smi of a task's environment about the task's GPUs.
type sampler struct {
	allocation *gpu.Allocation
	smi        *smi.Tool
}

func newSampler(allocation *gpu.Allocation, env run.Env) sampler {
	return sampler{allocation, &smi.Tool{Find: func() string { return env.LookTool(smi.Name) }, Env: env, Timeout: timeout}}
}

// reading is what nvidia-smi says of one of the task's GPUs.
type reading struct {
	*pb.GPUSample
	fault, occupant string
}

// sample reads the figures alone, and examine also what is wrong with each GPU.
func (s sampler) sample(ctx context.Context) []reading {
	listed, err := s.smi.Sample(ctx, s.busIDs())
	if err == nil && slices.ContainsFunc(s.allocation.GPUs, gpu.GPU.IsSlice) {
		s.smi.AddSlices(ctx, listed)
	}
	return s.read(listed, err)
}

func (s sampler) examine(ctx context.Context) []reading {
	return s.read(s.smi.Examine(ctx, s.busIDs()))
}

func (s sampler) busIDs() []gpu.BusID {
	var ids []gpu.BusID
	for _, g := range s.allocation.GPUs {
		ids = append(ids, g.BusID)
	}
	return ids
}

func (s sampler) read(listed []smi.GPU, err error) []reading {
	readings := make([]reading, len(s.allocation.GPUs))
	for i, g := range s.allocation.GPUs {
		r := reading{GPUSample: &pb.GPUSample{Id: g.ID}}
		reply, replied := errors.AsType[*smi.ReplyError](err)
		switch at := slices.IndexFunc(listed, func(card smi.GPU) bool { return s.isCardOf(card, g, len(listed)) }); {
		case errors.Is(err, smi.ErrMissing):
			r.Problem = "the task has no nvidia-smi"
		case replied && reply.Mismatch():
			r.Problem, r.fault = err.Error(), err.Error()+"; reboot the host if its driver was upgraded, or else remove the image's own libnvidia-ml"
		case err != nil:
			r.Problem = err.Error()
		case at < 0:
			r.Problem = "nvidia-smi does not list it"
		case listed[at].Lost():
			r.Problem, r.fault = listed[at].Fault, listed[at].Fault
		case g.IsSlice():
			r.setSlice(listed[at])
		default:
			r.setCard(listed[at])
		}
		readings[i] = r
	}
	return readings
}

// isCardOf goes by the surest name that the GPU has.
func (s sampler) isCardOf(card smi.GPU, g gpu.GPU, listed int) bool {
	switch {
	case slices.ContainsFunc(card.Slices, func(slice smi.Slice) bool { return slice.ID == g.ID }):
		return true
	case g.UUID != "" && !card.Lost():
		return g.MayBe(card.UUID)
	case g.BusID != "":
		return g.BusID == card.BusID
	case s.allocation.Container: // which numbers its GPUs anew
		return listed == 1 && len(s.allocation.GPUs) == 1
	}
	return g.ID == strconv.Itoa(card.Index)
}

func (r *reading) setCard(card smi.GPU) {
	r.MemoryUsedMib, r.fault, r.occupant = card.MemoryUsed, card.Fault, card.Occupant()
	if card.MemoryMiB > 0 {
		r.MemoryTotalMib = &card.MemoryMiB
	}
	if len(card.Slices) > 0 && r.fault == "" {
		r.fault = "the card is divided into MIG slices, so CUDA cannot use it whole; drain and stop the agent, remove meta/slaves/latest from its work folder, and start it with the flags from `tfmesos agent-config`"
	}
	if card.Utilization != nil {
		r.Percent = new(uint32(*card.Utilization))
	} else {
		r.Problem = fmt.Sprintf("nvidia-smi gives %.40q for its use", card.UtilizationText())
	}
}

// setSlice takes no figure from the card, which counts all its slices together.
func (r *reading) setSlice(card smi.GPU) {
	r.fault, r.Problem = card.Fault, "nvidia-smi gives no utilization for a MIG slice"
	for _, slice := range card.Slices {
		if slice.ID == r.Id && slice.MemoryUsed != nil {
			r.MemoryUsedMib, r.MemoryTotalMib, r.occupant = slice.MemoryUsed, &slice.MemoryMiB, slice.Occupant()
		}
	}
}
