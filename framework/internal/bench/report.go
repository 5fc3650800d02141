package main

import (
	"fmt"
	"math"
	"strings"
)

// report prints Markdown tables as their rows come, and keeps the goals for last.
type report struct {
	goals [][]any
}

func (r *report) table(title string, columns ...any) {
	fmt.Printf("\n### %s\n\n", title)
	r.row(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

func (r *report) row(cells ...any) {
	for _, cell := range cells {
		fmt.Printf("| %v ", cell)
	}
	fmt.Println("|")
}

func (r *report) atMost(what string, measured, goal float64) {
	r.goal(what, measured, "at most", goal, measured <= goal)
}

func (r *report) atLeast(what string, measured, goal float64) {
	r.goal(what, measured, "at least", goal, measured >= goal)
}

func (r *report) goal(what string, measured float64, bound string, goal float64, met bool) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
	}
	r.goals = append(r.goals, []any{what, fmt.Sprintf("%.4g", measured), fmt.Sprintf("%s %.4g", bound, goal), verdict})
}

func (r *report) printGoals() {
	r.table("Goals", "Measure", "Measured", "Goal", "")
	for _, goal := range r.goals {
		r.row(goal...)
	}
}

func whole(value float64) int { return int(math.Round(value)) }
