package scalars

import (
	"cmp"
	"slices"
)

// A Series keeps between maxPoints and half as many of a longer history. Thin gives no fewer than MinPoints.
const (
	maxPoints = 10_000
	MinPoints = 4
)

// A Point is one value in a Series.
type Point struct {
	Step  int64
	Value float64
	index int
}

// A Series is a metric's history, in bounded memory.
type Series struct {
	// Count is how many points it has been given.
	Count int

	// Each halving drops every other point.
	points            []Point
	halvings          int
	last, least, most Point
}

func (s *Series) add(step int64, value float64) {
	s.last = Point{step, value, s.Count}
	if s.Count == 0 || finite(value) && (!finite(s.least.Value) || value < s.least.Value) {
		s.least = s.last
	}
	if s.Count == 0 || finite(value) && (!finite(s.most.Value) || value > s.most.Value) {
		s.most = s.last
	}
	dropped := func(p Point) bool { return p.index%(1<<s.halvings) != 0 }
	if !dropped(s.last) {
		s.points = append(s.points, s.last)
	}
	if s.Count++; len(s.points) > maxPoints {
		s.halvings++
		s.points = slices.DeleteFunc(s.points, dropped)
	}
}

// Kept returns how many points it has in memory.
func (s *Series) Kept() int { return len(s.points) }

// Thin returns every point, or else at most limit: the last, the smallest, the largest, and others at even distances from the first.
func (s *Series) Thin(limit int) []Point {
	if s.Count <= min(limit, maxPoints) {
		return slices.Clone(s.points)
	}
	points := []Point{s.last, s.least, s.most}
	spread := min(limit-len(points), len(s.points))
	for i := range spread {
		points = append(points, s.points[i*len(s.points)/spread])
	}
	slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.index, b.index) })
	return slices.CompactFunc(points, func(a, b Point) bool { return a.index == b.index })
}
