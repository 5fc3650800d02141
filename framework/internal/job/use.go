package job

import "time"

const (
	// IdleAfter is how long a GPU must rest to be flagged as held but idle.
	IdleAfter = 10 * time.Minute
	// useKeeps is how long samples count. An executor sends some at least every 70 seconds.
	useKeeps = 3 * time.Minute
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
	if a.State != TaskRunning || len(a.Use) == 0 || now.Sub(a.Use[0].At) > useKeeps {
		return nil
	}
	return a.Use
}
