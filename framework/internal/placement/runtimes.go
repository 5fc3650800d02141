package placement

import (
	"math"
	"math/bits"
	"time"
)

// Run times are counted in spans. The first ends at firstSpan, each further one at twice the time of the one before, and the last at 48 days.
const (
	spans     = 20
	firstSpan = 8 * time.Second
)

func spanOf(d time.Duration) int { return min(bits.Len64(uint64(max(d, 0)/firstSpan)), spans-1) }

func endOfSpan(span int) time.Duration { return firstSpan << span }

// RunTimes counts for how long tasks have run. The zero value is ready.
type RunTimes struct {
	ended, running [spans]int
	// endedSeconds is the sum over those that have ended. It is whole, so that the order of counting does not matter.
	endedSeconds int64
}

// Ended counts a task that has ended after that time.
func (r *RunTimes) Ended(after time.Duration) {
	r.ended[spanOf(after)]++
	r.endedSeconds += int64(max(after, 0) / time.Second)
}

// Running counts a task that has not ended yet. Without those, long tasks would seem rarer than they are.
func (r *RunTimes) Running(age time.Duration) { r.running[spanOf(age)]++ }

// Survival says when running tasks are likely to end, from their age.
type Survival struct {
	// Soon is how far ahead packing looks for agents that may drain. It is 0 until a task has ended.
	Soon time.Duration
	// Each is by the span of a task's age.
	endsSoon [spans]float64
	ends     [spans]endChances
}

// Survival is the life-table estimate: of the tasks that reached a span, the share that ended in it.
func (r *RunTimes) Survival() *Survival {
	const (
		// One task more is taken to have reached each span, and to have ended there with this chance. That decides where few have.
		assumed = 0.3
		// soonInMeans gives Soon in mean run times.
		soonInMeans = 4
	)
	reached, ended := 0, 0
	for span := range spans {
		reached, ended = reached+r.ended[span]+r.running[span], ended+r.ended[span]
	}
	outlasts := [spans + 1]float64{1} // the chance to be running at the start of each span
	for span := range spans {
		atRisk := float64(reached) - float64(r.running[span])/2
		outlasts[span+1] = outlasts[span] * (1 - (float64(r.ended[span])+assumed)/(atRisk+1))
		reached -= r.ended[span] + r.running[span]
	}
	runsFor := func(d time.Duration) float64 {
		span, start := spanOf(d), time.Duration(0)
		if span > 0 {
			start = endOfSpan(span - 1)
		}
		part := min(float64(d-start)/float64(endOfSpan(span)-start), 1)
		return outlasts[span] + part*(outlasts[span+1]-outlasts[span])
	}

	s := &Survival{Soon: soonInMeans * time.Duration(r.endedSeconds/int64(max(ended, 1))) * time.Second}
	for span := range spans {
		age := endOfSpan(span) / 4 * 3 // the middle
		s.endsSoon[span] = 1 - runsFor(age+s.Soon)/runsFor(age)
		for within := range spans {
			s.ends[span][within] = 1 - runsFor(age+endOfSpan(within))/runsFor(age)
		}
	}
	return s
}

// Life is what is known of a running task's end.
type Life struct {
	Age time.Duration
	// Left is the time until its timeout, or NoTimeout.
	Left time.Duration
	// Service is set if it will not end before that.
	Service bool
}

// NoTimeout is the Left of a task that may run for ever.
const NoTimeout = time.Duration(math.MaxInt64)

// EndsSoon returns the chance that a task ends within Soon.
func (s *Survival) EndsSoon(task Life) float64 {
	switch {
	case task.Left <= s.Soon:
		return 1
	case task.Service:
		return 0
	}
	return s.endsSoon[spanOf(task.Age)]
}

// endChances holds the chance that something has ended by the end of each span, counted from now.
type endChances [spans]float64

// TimeUntilAllEnd returns the geometric mean of that time, in seconds, for tasks that end independently.
// The plain mean would depend mostly on the longest run times, of which least is known.
func (s *Survival) TimeUntilAllEnd(tasks []Life) float64 {
	if len(tasks) == 0 {
		return 0
	}
	var all endChances
	for span := range all {
		all[span] = 1
	}
	for _, task := range tasks {
		ends := &s.ends[spanOf(task.Age)]
		if task.Service {
			ends = &endChances{}
		}
		for span := 0; span < spans && endOfSpan(span) < task.Left; span++ {
			all[span] *= ends[span]
		}
	}
	doublings := 0.0
	for _, chance := range all {
		doublings += 1 - chance
	}
	return firstSpan.Seconds() * math.Exp2(doublings-0.5)
}
