package main

import (
	"cmp"
	"fmt"
	"slices"
)

// bySeed is one policy's figure on each seed.
type bySeed []float64

func (s bySeed) mean() (mean float64) {
	for _, figure := range s {
		mean += figure / float64(len(s))
	}
	return mean
}

func byMean(a, b bySeed) int { return cmp.Compare(a.mean(), b.mean()) }

// comparison is that of two policies' means, with the lowest and the highest that a single seed gives.
type comparison struct{ ofMeans, lowest, highest float64 }

func (s bySeed) compare(baseline bySeed, by func(figure, baseline float64) float64) comparison {
	each := make([]float64, len(s))
	for i := range s {
		each[i] = by(s[i], baseline[i])
	}
	return comparison{by(s.mean(), baseline.mean()), slices.Min(each), slices.Max(each)}
}

// over divides by the baseline. Where neither policy has a wait, the ratio is 0.
func (s bySeed) over(baseline bySeed) comparison {
	return s.compare(baseline, func(figure, baseline float64) float64 {
		if figure == 0 {
			return 0
		}
		return figure / baseline
	})
}

func (s bySeed) minus(baseline bySeed) comparison {
	return s.compare(baseline, func(figure, baseline float64) float64 { return figure - baseline })
}

func (c comparison) format(verb string) string {
	return fmt.Sprintf(verb+" ("+verb+" to "+verb+")", c.ofMeans, c.lowest, c.highest)
}
