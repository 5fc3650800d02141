package resource

import (
	"math"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/roles"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

// maxScalar keeps sums of thousandths exact in both int64 and float64.
const maxScalar = 1e12

// A Format is one of the ways in which Mesos writes a reservation.
type Format int

const (
	// Legacy sets role, for frameworks without RESERVATION_REFINEMENT.
	Legacy Format = iota
	// Refined sets the stack of reservations.
	Refined
	// Endpoint sets both, for the operator API.
	Endpoint
)

// Proto returns l as Mesos's messages, which share no memory with it.
func (l List) Proto(format Format) []mesos.Resource {
	out := make([]mesos.Resource, len(l.entries))
	for i, e := range l.entries {
		r := mesos.Resource{Name: e.name, Type: e.kind.Enum()}
		switch e.kind {
		case mesos.RANGES:
			r.Ranges = &mesos.Value_Ranges{Range: slices.Clone(e.ranges)}
		case mesos.SET:
			r.Set = &mesos.Value_Set{Item: slices.Clone(e.items)}
		default:
			r.Scalar = &mesos.Value_Scalar{Value: float64(e.milli) / 1000}
		}
		if format != Refined {
			r.Role = new(e.role)
		}
		if format != Legacy && e.role != Unreserved {
			r.Reservations = []mesos.Resource_ReservationInfo{
				{Type: mesos.Resource_ReservationInfo_STATIC.Enum(), Role: new(e.role)},
			}
		}
		if e.allocation != "" {
			r.AllocationInfo = &mesos.Resource_AllocationInfo{Role: new(e.allocation)}
		}
		out[i] = r
	}
	return out
}

// FromProto validates resources in any format and adds them up.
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
	e := entry{identity: identity{
		name:       r.Name,
		kind:       r.GetType(),
		role:       r.GetRole(),
		allocation: r.GetAllocationInfo().GetRole(),
	}}
	if r.Name == "" {
		return e, protocol.Errorf("Empty resource name")
	}
	if err := e.setValue(r); err != nil {
		return e, err
	}

	dynamic := r.Reservation != nil || len(r.Reservations) > 1
	if len(r.Reservations) > 0 {
		last := &r.Reservations[len(r.Reservations)-1]
		if r.Role != nil && *r.Role != last.GetRole() {
			return e, protocol.Errorf("Invalid resource format: 'Resource.role' does not match the role in 'Resource.reservations'")
		}
		e.role = last.GetRole()
		dynamic = dynamic || last.GetType() != mesos.Resource_ReservationInfo_STATIC
	}
	switch {
	case dynamic:
		e.foreign = "(dynamically reserved)"
	case r.Disk != nil:
		e.foreign = "[disk]"
	case r.Revocable != nil:
		e.foreign = "{REV}"
	case r.Shared != nil:
		e.foreign = "<SHARED>"
	case r.ProviderID != nil:
		e.foreign = "(provider)"
	}
	return e, roles.Validate(e.role)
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
