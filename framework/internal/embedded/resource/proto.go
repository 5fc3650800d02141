package resource

import (
	"math"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

// maxScalar keeps sums of thousandths exact in both int64 and float64.
const maxScalar = 1e12

// unreserved is the role of resources that any framework may use. An embedded agent has no others.
const unreserved = "*"

// Proto returns l as Mesos's messages, which share no memory with it.
func (l List) Proto() []mesos.Resource {
	out := make([]mesos.Resource, len(l.entries))
	for i, e := range l.entries {
		r := mesos.Resource{Name: e.name, Type: e.kind.Enum(), Role: new(unreserved)}
		switch e.kind {
		case mesos.RANGES:
			r.Ranges = &mesos.Value_Ranges{Range: slices.Clone(e.ranges)}
		case mesos.SET:
			r.Set = &mesos.Value_Set{Item: slices.Clone(e.items)}
		default:
			r.Scalar = &mesos.Value_Scalar{Value: float64(e.milli) / 1000}
		}
		if e.allocation != "" {
			r.AllocationInfo = &mesos.Resource_AllocationInfo{Role: new(e.allocation)}
		}
		out[i] = r
	}
	return out
}

// FromProto validates resources and adds them up.
func FromProto(resources []mesos.Resource) (List, error) {
	entries := make([]entry, len(resources))
	for i := range resources {
		r := &resources[i]
		var err error
		if entries[i], err = newEntry(r); err != nil {
			return List{}, protocol.Errorf("Resource '%s' is invalid: %w", r.Name, err)
		}
	}
	list := List{}.with(entries...)
	if slices.ContainsFunc(list.entries, func(e entry) bool { return e.milli > toMilli(maxScalar) }) {
		return List{}, protocol.Errorf("Invalid scalar resource: the total is out of range")
	}
	if gpus := list.Scalars()["gpus"]; gpus != math.Trunc(gpus) {
		return List{}, protocol.Errorf("The 'gpus' resource must be an unsigned integer")
	}
	return list, nil
}

func newEntry(r *mesos.Resource) (entry, error) {
	e := entry{identity: identity{name: r.Name, kind: r.GetType(), allocation: r.GetAllocationInfo().GetRole()}}
	switch {
	case r.Name == "":
		return e, protocol.Errorf("Empty resource name")
	case r.GetRole() != unreserved || r.Reservation != nil || len(r.Reservations) > 0:
		e.foreign = "(reserved)"
	case r.Disk != nil:
		e.foreign = "[disk]"
	case r.Revocable != nil:
		e.foreign = "{REV}"
	case r.Shared != nil:
		e.foreign = "<SHARED>"
	case r.ProviderID != nil:
		e.foreign = "(provider)"
	}
	err := e.setValue(r)
	return e, err
}

func (e *entry) setValue(r *mesos.Resource) error {
	switch e.kind {
	case mesos.SCALAR:
		if r.Scalar == nil || r.Ranges != nil || r.Set != nil {
			return protocol.Errorf("Invalid scalar resource")
		}
		if v := r.Scalar.Value; math.IsNaN(v) || v < 0 || v > maxScalar {
			return protocol.Errorf("Invalid scalar resource: %v is out of range", v)
		}
		e.milli = toMilli(r.Scalar.Value)
	case mesos.RANGES:
		if r.Ranges == nil || r.Scalar != nil || r.Set != nil {
			return protocol.Errorf("Invalid ranges resource")
		}
		e.ranges = mesos.Ranges(slices.Clone(r.Ranges.Range)).Sort()
		for i, span := range e.ranges {
			if span.Begin > span.End {
				return protocol.Errorf("Invalid ranges resource: begin > end")
			}
			if i > 0 && span.Begin <= e.ranges[i-1].End {
				return protocol.Errorf("Invalid ranges resource: overlapping ranges")
			}
		}
	case mesos.SET:
		if r.Set == nil || r.Scalar != nil || r.Ranges != nil {
			return protocol.Errorf("Invalid set resource")
		}
		e.items = r.Set.Item
		if len(slices.Compact(slices.Sorted(slices.Values(e.items)))) != len(e.items) {
			return protocol.Errorf("Invalid set resource: duplicated elements")
		}
	default:
		return protocol.Errorf("Unsupported resource type")
	}
	return nil
}
