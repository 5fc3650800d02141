package main

import (
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/bench/trace"
)

// plotGroup is one list's waits, in the order of underLoad.
type plotGroup struct {
	label string
	waits []trace.Waits
}

// writePlot draws the waits of 8-GPU tasks and of the others side by side, as bars on one scale.
func writePlot(path string, groups []plotGroup) error {
	const left, panel, longest, top, line = 270, 290, 220, 40, 18
	most := 1.0
	for _, group := range groups {
		for _, w := range group.waits {
			most = max(most, w.Large, w.Other)
		}
	}

	var svg strings.Builder
	text := func(x, y int, style, words string) {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, style, words)
	}
	const bold = ` font-weight="bold"`
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+
		"\n<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n", left+2*panel, top+len(groups)*(len(underLoad)+1)*line)
	text(left, top-line, bold, "Mean wait of 8-GPU tasks, seconds")
	text(left+panel, top-line, bold, "Mean wait of all other tasks, seconds")
	y := top
	for _, group := range groups {
		text(10, y+12, bold, group.label)
		for i, w := range group.waits {
			colour := "#a8b0ba"
			if i == len(group.waits)-1 {
				colour = "#d9650f"
			}
			text(left-8, y+12, ` text-anchor="end"`, underLoad[i].name)
			for column, wait := range []float64{w.Large, w.Other} {
				x, width := left+column*panel, int(math.Ceil(longest*wait/most))
				fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=%q/>\n", x, y, width, line-3, colour)
				text(x+width+5, y+12, "", fmt.Sprint(whole(wait)))
			}
			y += line
		}
		y += line
	}
	return os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644)
}
