package placement

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// searchUpTo is the most free GPUs of which every set is tried: 12,870 sets at worst.
const searchUpTo = 16

// linkWorth ranks the path between two GPUs: NVLink by its lanes, then a PCIe switch, then a NUMA node.
func linkWorth(kind string) int {
	if lanes, isNVLink := strings.CutPrefix(kind, "NV"); isNVLink {
		count, _ := strconv.Atoi(lanes) // discovery lets only numbers through
		return 10_000 * count
	}
	switch kind {
	case "PIX":
		return 120
	case "PXB":
		return 100
	case "PHB":
		return 2
	case "NODE":
		return 1
	}
	return 0
}

// linkedSet is some of a host's free GPUs.
type linkedSet struct {
	members []int
	// within is the worth of the links between the members, and all that of their links to any free GPU.
	within, all int
}

// beats prefers the better links, and then the set whose taking spoils least for later tasks.
func (s linkedSet) beats(other linkedSet) bool {
	return other.members == nil || s.within > other.within || s.within == other.within && s.all < other.all
}

// linkMatrix holds the worth of the link between each two free GPUs.
type linkMatrix [][]int

func (m linkMatrix) with(s linkedSet, next int) linkedSet {
	for _, member := range s.members {
		s.within += m[member][next]
	}
	for _, worth := range m[next] {
		s.all += worth
	}
	s.members = append(s.members, next)
	return s
}

// bestLinked returns the positions of the count best-linked GPUs among the free ones, in order.
func bestLinked(free []gpu.Device, count int, links []gpu.Link) []int {
	m := make(linkMatrix, len(free))
	for i := range m {
		m[i] = make([]int, len(free))
	}
	position := func(id string) int { return slices.IndexFunc(free, func(d gpu.Device) bool { return d.ID == id }) }
	for _, link := range links {
		if a, b := position(link.A), position(link.B); a >= 0 && b >= 0 {
			m[a][b] = linkWorth(link.Kind)
			m[b][a] = m[a][b]
		}
	}
	if len(free) > searchUpTo {
		return m.grow(count)
	}

	var best linkedSet
	var search func(s linkedSet, from int)
	search = func(s linkedSet, from int) {
		if len(s.members) < count {
			for next := from; next <= len(m)-(count-len(s.members)); next++ {
				search(m.with(s, next), next+1)
			}
		} else if s.beats(best) {
			best, best.members = s, slices.Clone(s.members)
		}
	}
	search(linkedSet{members: make([]int, 0, count)}, 0)
	return best.members
}

// grow starts from each GPU in turn, and keeps adding the one that is best linked to those it has.
func (m linkMatrix) grow(count int) []int {
	var best linkedSet
	for first := range m {
		s := m.with(linkedSet{}, first)
		for len(s.members) < count {
			var grown linkedSet
			s.members = slices.Clip(s.members)
			for next := range m {
				if slices.Contains(s.members, next) {
					continue
				}
				if candidate := m.with(s, next); candidate.beats(grown) {
					grown = candidate
				}
			}
			s = grown
		}
		if s.beats(best) {
			best = s
		}
	}
	slices.Sort(best.members)
	return best.members
}
