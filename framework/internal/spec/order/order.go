// Package order sorts things that depend on each other.
package order

import "slices"

// Sort returns the numbers below len(needs), each after those that it needs and
// otherwise in order. If there is no such order it returns a cycle, whose last number repeats its first.
func Sort(needs [][]int) (sorted, cycle []int) {
	const open, done = 1, 2
	state := make([]int, len(needs))
	var trail []int
	var visit func(i int) bool
	visit = func(i int) bool {
		switch state[i] {
		case open:
			cycle = slices.Concat(trail[slices.Index(trail, i):], []int{i})
			return false
		case done:
			return true
		}
		state[i], trail = open, append(trail, i)
		for _, needed := range needs[i] {
			if !visit(needed) {
				return false
			}
		}
		state[i], trail, sorted = done, trail[:len(trail)-1], append(sorted, i)
		return true
	}
	for i := range needs {
		if !visit(i) {
			return nil, cycle
		}
	}
	return sorted, nil
}
