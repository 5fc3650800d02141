package job

import "time"

const (
	// IdleAfter is how long a GPU must rest to be flagged as held but idle.
	IdleAfter = 10 * time.Minute
	// maxSampleAge is how long samples count. An executor sends some at least every 70 seconds.
	maxSampleAge = 3 * time.Minute
)

// GPUUse is a sample of one GPU. A figure that nvidia-smi could not give is nil. It never changes.
type GPUUse struct {
	GPU                           string
	At                            time.Time
	Percent                       *int
	MemoryUsedMiB, MemoryTotalMiB *int64
	// Idle is how long every sample has shown no work.
	Idle    time.Duration
	Problem string
}

// RecentUse returns the samples of a running attempt, unless they are too old to tell anything.
func (a *Attempt) RecentUse(now time.Time) []GPUUse {
	if a.State != TaskRunning || len(a.Use) == 0 || now.Sub(a.Use[0].At) > maxSampleAge {
		return nil
	}
	return a.Use
}

// GPUUsage is what the samples since a command's start show. It never changes.
type GPUUsage struct {
	Used []string `json:"used,omitempty"`
	// Unknown is set if no GPU was seen to be used, and the samples cannot tell whether one was.
	Unknown  bool     `json:"unknown,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// GPUsUsed returns the GPUs that the command was seen to use, or nil where that cannot be known.
func (a *Attempt) GPUsUsed() []string {
	switch {
	case a.Usage != nil && !a.Usage.Unknown:
		return append([]string{}, a.Usage.Used...)
	case len(a.GPUs) == 0 && !a.StartedAt.IsZero():
		return []string{}
	}
	return nil
}
