// Package resource parses, validates and adds up Mesos resources.
//
// mesos-go has such arithmetic, but it changes its operands, shuffles sets and
// panics on mixed types. A List is immutable and keeps its order.
package resource

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// identity is what two resources must share to be added or subtracted.
type identity struct {
	name       string
	kind       mesos.Value_Type
	allocation string
	// foreign describes traits that no embedded agent offers, such as a
	// reservation. A resource that has one fits in no offer.
	foreign string
}

type entry struct {
	identity
	milli  int64 // scalars have three decimal places
	ranges mesos.Ranges
	items  []string
}

func (e entry) empty() bool { return e.milli <= 0 && len(e.ranges) == 0 && len(e.items) == 0 }

func (e entry) plus(o entry) entry {
	e.milli += o.milli
	e.ranges = slices.Concat(e.ranges, o.ranges).Sort().Squash()
	e.items = slices.Concat(e.items, without(o.items, e.items))
	return e
}

func (e entry) minus(o entry) entry {
	e.milli -= o.milli
	for _, r := range o.ranges {
		e.ranges = e.ranges.Remove(r)
	}
	e.items = without(e.items, o.items)
	return e
}

func without(items, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(s string) bool { return slices.Contains(unwanted, s) })
}

func toMilli(v float64) int64 { return int64(math.Round(v * 1000)) }

// A List is a collection of resources. The zero value is empty.
type List struct {
	entries []entry // none is empty, and no two have one identity
}

// Empty reports whether l contains nothing.
func (l List) Empty() bool { return len(l.entries) == 0 }

func (l List) index(id identity) int {
	return slices.IndexFunc(l.entries, func(e entry) bool { return e.identity == id })
}

func (l List) with(more ...entry) List {
	sum := List{slices.Clone(l.entries)}
	for _, e := range more {
		if i := sum.index(e.identity); i >= 0 {
			sum.entries[i] = sum.entries[i].plus(e)
		} else if !e.empty() {
			sum.entries = append(sum.entries, entry{identity: e.identity}.plus(e))
		}
	}
	return sum
}

// Plus returns the union of l and o.
func (l List) Plus(o List) List { return l.with(o.entries...) }

// Minus returns what is in l and not in o.
func (l List) Minus(o List) List {
	var rest List
	for _, e := range l.entries {
		if i := o.index(e.identity); i >= 0 {
			e = e.minus(o.entries[i])
		}
		if !e.empty() {
			rest.entries = append(rest.entries, e)
		}
	}
	return rest
}

// Contains reports whether all of o is in l.
func (l List) Contains(o List) bool { return o.Minus(l).Empty() }

// Overlaps reports whether l and o share a set item or part of a range.
func (l List) Overlaps(o List) bool {
	named := List{slices.DeleteFunc(slices.Clone(l.entries), func(e entry) bool { return e.kind == mesos.SCALAR })}
	return !named.Minus(o).Contains(named)
}

// Allocate returns l marked as allocated to role.
func (l List) Allocate(role string) List {
	entries := slices.Clone(l.entries)
	for i := range entries {
		entries[i].allocation = role
	}
	return List{}.with(entries...)
}

// Unallocate returns l with no mark of allocation.
func (l List) Unallocate() List { return l.Allocate("") }

// Allocations returns the distinct roles that l is allocated to.
func (l List) Allocations() []string {
	var names []string
	for _, e := range l.entries {
		if e.allocation != "" && !slices.Contains(names, e.allocation) {
			names = append(names, e.allocation)
		}
	}
	return names
}

// Scalars returns the total of each scalar resource, whatever it is allocated to.
func (l List) Scalars() map[string]float64 {
	milli := map[string]int64{}
	for _, e := range l.entries {
		if e.kind == mesos.SCALAR {
			milli[e.name] += e.milli
		}
	}
	totals := make(map[string]float64, len(milli))
	for name, m := range milli {
		totals[name] = float64(m) / 1000
	}
	return totals
}

// Ranges returns the ranges of the named resource, whatever they are allocated to.
func (l List) Ranges(name string) mesos.Ranges {
	var all entry
	for _, e := range l.entries {
		if e.name == name {
			all = all.plus(e)
		}
	}
	return all.ranges
}

// String formats l as Mesos does in status messages.
func (l List) String() string {
	if l.Empty() {
		return "{}"
	}
	parts := make([]string, len(l.entries))
	for i, e := range l.entries {
		parts[i] = e.name
		if e.allocation != "" {
			parts[i] += "(allocated: " + e.allocation + ")"
		}
		parts[i] += e.foreign + ":" + e.value()
	}
	return strings.Join(parts, "; ")
}

func (e entry) value() string {
	switch e.kind {
	case mesos.RANGES:
		spans := make([]string, len(e.ranges))
		for i, r := range e.ranges {
			spans[i] = fmt.Sprintf("%d-%d", r.Begin, r.End)
		}
		return "[" + strings.Join(spans, ", ") + "]"
	case mesos.SET:
		return "{" + strings.Join(e.items, ", ") + "}"
	default:
		return strconv.FormatFloat(float64(e.milli)/1000, 'f', -1, 64)
	}
}
