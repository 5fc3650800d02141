package main

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

const boardGPUs = 8

// topology names the link between two GPUs, the lower index first.
type topology struct {
	name string
	link func(a, b int) string
}

var topologies = []topology{
	{"NVLink cube mesh", func(a, b int) string {
		switch a ^ b {
		case 3, 4:
			return "NV2"
		case 1, 2:
			return "NV1"
		}
		return "SYS"
	}},
	{"NVLink pairs", func(a, b int) string { return byDistance(a, b, "NV4", "PXB", "SYS") }},
	{"PCIe switches, two sockets", func(a, b int) string { return byDistance(a, b, "PIX", "NODE", "SYS") }},
	{"PCIe switches, indexes interleaved", func(a, b int) string { return byDistance(a%4*2+a/4, b%4*2+b/4, "PIX", "PHB", "SYS") }},
	{"NVSwitch", func(int, int) string { return "NV12" }},
}

// byDistance returns the first kind within a pair, the second within a half, and else the third.
func byDistance(a, b int, kinds ...string) string { return kinds[bits.Len(uint(a^b))-1] }

// quality counts a set's NVLink lanes, and then its links of each lesser kind. More is better, in that order.
// It shares nothing with placement, whose weights it checks.
func (t topology) quality(set uint) []int {
	counts := make([]int, 5)
	for a := range boardGPUs {
		for b := a + 1; b < boardGPUs; b++ {
			if (set>>a)&(set>>b)&1 == 0 {
				continue
			}
			kind := t.link(a, b)
			if lanes, err := strconv.Atoi(kind[2:]); err == nil {
				counts[0] += lanes
			} else if i := slices.Index([]string{"PIX", "PXB", "PHB", "NODE"}, kind); i >= 0 {
				counts[i+1]++
			}
		}
	}
	return counts
}

// best tries every set of count GPUs among the free ones.
func (t topology) best(free uint, count int) []int {
	var best []int
	for set := free; set > 0; set = (set - 1) & free {
		if quality := t.quality(set); bits.OnesCount(set) == count && slices.Compare(quality, best) > 0 {
			best = quality
		}
	}
	return best
}

// choose returns the set that placement takes. With no links it is the first that are free.
func (t topology) choose(free uint, count int, withLinks bool) (set uint) {
	agent, offered := &placement.Agent{}, placement.Resources{CPUs: 1000, Mem: 100_000}
	id := func(i int) string { return fmt.Sprint("GPU-", i) }
	for a := range boardGPUs {
		if agent.Total.GPUItems = append(agent.Total.GPUItems, id(a)); free>>a&1 == 1 {
			offered.GPUItems = append(offered.GPUItems, id(a))
		}
		for b := a + 1; b < boardGPUs && withLinks; b++ {
			agent.Host.Links = append(agent.Host.Links, gpu.Link{A: id(a), B: id(b), Kind: t.link(a, b)})
		}
	}
	place, _ := placement.NewRequest(&job.Role{GPUs: count}, nil, placement.AllAvailable).Place([]*placement.Offer{{Agent: agent, Free: offered}})
	for _, device := range place.GPUs {
		set |= 1 << slices.Index(agent.Total.GPUItems, device.ID)
	}
	return set
}

// score counts the cases, each a set of free GPUs and a request, and those in which the choice is as good as any.
func (t topology) score(withLinks bool) (equal, cases int) {
	for free := uint(1); free < 1<<boardGPUs; free++ {
		for count := 2; count < bits.OnesCount(free); count++ {
			set := t.choose(free, count, withLinks)
			if cases++; set&^free == 0 && bits.OnesCount(set) == count && slices.Equal(t.quality(set), t.best(free, count)) {
				equal++
			}
		}
	}
	return equal, cases
}

func benchTopology(_ options, out *report) error {
	out.table("Choices of GPUs that equal an exhaustive search", "Topology", "Cases", "The first free GPUs", "tfmesos")
	worse := 0
	for _, t := range topologies {
		baseline, cases := t.score(false)
		equal, _ := t.score(true)
		out.row(t.name, cases, baseline, equal)
		worse += cases - equal
	}
	out.atMost("choices of GPUs that are worse than the best", float64(worse), 0)
	return nil
}
