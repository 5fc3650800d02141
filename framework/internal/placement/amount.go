package placement

import "github.com/tfmesos/tfmesos/framework/internal/job"

// Amount counts the resources by which tasks are packed, without naming a GPU or a port. It may be negative.
type Amount struct {
	GPUs            int
	CPUs, Mem, Disk Milli
}

// Need returns what one task of the role takes, with the executor's share.
func Need(role *job.Role) Amount {
	return Amount{role.GPUs, ToMilli(role.CPUs) + ExecutorCPUs, ToMilli(role.Mem) + ExecutorMem, ToMilli(role.Disk)}
}

// Amount counts some of the agent's resources.
func (a *Agent) Amount(r *Resources) Amount {
	if a.namesGPUs() {
		return Amount{len(r.GPUItems), r.CPUs, r.Mem, r.Disk}
	}
	return Amount{r.GPUCount, r.CPUs, r.Mem, r.Disk}
}

// Plus returns the sum.
func (a Amount) Plus(b Amount) Amount {
	return Amount{a.GPUs + b.GPUs, a.CPUs + b.CPUs, a.Mem + b.Mem, a.Disk + b.Disk}
}

// Minus returns the difference.
func (a Amount) Minus(b Amount) Amount {
	return Amount{a.GPUs - b.GPUs, a.CPUs - b.CPUs, a.Mem - b.Mem, a.Disk - b.Disk}
}

// Min returns the lesser of each resource.
func (a Amount) Min(b Amount) Amount {
	return Amount{min(a.GPUs, b.GPUs), min(a.CPUs, b.CPUs), min(a.Mem, b.Mem), min(a.Disk, b.Disk)}
}

// Max returns the greater of each resource.
func (a Amount) Max(b Amount) Amount {
	return Amount{max(a.GPUs, b.GPUs), max(a.CPUs, b.CPUs), max(a.Mem, b.Mem), max(a.Disk, b.Disk)}
}

// Covers reports whether a has enough of each resource that need has any of.
func (a Amount) Covers(need Amount) bool {
	return max(a.GPUs, 0) >= need.GPUs && max(a.CPUs, 0) >= need.CPUs && max(a.Mem, 0) >= need.Mem && max(a.Disk, 0) >= need.Disk
}

// Share returns the part of whole, from 0 to 1, that it takes to cover a.
func (a Amount) Share(whole Amount) float64 {
	part := func(a, whole Milli) float64 {
		if a <= 0 {
			return 0
		}
		return float64(a) / float64(max(a, whole))
	}
	return max(part(Milli(a.GPUs), Milli(whole.GPUs)), part(a.CPUs, whole.CPUs), part(a.Mem, whole.Mem), part(a.Disk, whole.Disk))
}

// times returns how often need, which has some CPUs and memory, fits into a.
func (a Amount) times(need Amount) int {
	times := int(min(a.CPUs/need.CPUs, a.Mem/need.Mem))
	if need.GPUs > 0 {
		times = min(times, a.GPUs/need.GPUs)
	}
	if need.Disk > 0 {
		times = min(times, int(a.Disk/need.Disk))
	}
	return times
}
