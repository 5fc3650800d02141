package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/tfmesos/tfmesos/framework/internal/bench/trace"
)

type contender struct {
	name   string
	policy trace.NewPolicy
}

var (
	underLoad = []contender{{"First fit", trace.FirstFit}, {"Strict FIFO", trace.StrictFIFO}, {"BestFit", trace.BestFit}, {"tfmesos", tfmesos}}
	atFilling = []contender{{"First fit", trace.FirstFit}, {"BestFit", trace.BestFit}, {"FGD", trace.FGD}, {"tfmesos", tfmesos}}
)

// workloads returns the set that was asked for, and the trace if there is one.
func (o options) workloads() (set trace.Set, t *trace.Trace, err error) {
	if set = trace.HeldOut; o.tuning {
		set = trace.Tuning
	}
	if o.firstSeed != 0 {
		set.FirstSeed = o.firstSeed
	}
	if o.trace != "" {
		t, err = trace.Read(o.trace)
	}
	return set, t, err
}

// eachSeed runs as many at once as there are cores, since simulated time does not depend on the machine.
func eachSeed(set trace.Set, seeds int, run func(i int, seed uint64)) {
	var runs sync.WaitGroup
	cores := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i := range seeds {
		cores <- struct{}{}
		runs.Go(func() {
			run(i, set.FirstSeed+uint64(i))
			<-cores
		})
	}
	runs.Wait()
}

func header(contenders []contender, first string, last ...any) []any {
	columns := []any{first}
	for _, c := range contenders {
		columns = append(columns, c.name)
	}
	return append(columns, last...)
}

func benchLoad(o options, out *report) error {
	set, t, err := o.workloads()
	if err != nil {
		return err
	}
	out.table(fmt.Sprintf("Mean wait in seconds, of 8-GPU tasks / of all others, on the %s workloads (the range over %d seeds from %d)", set.Name, o.seeds, set.FirstSeed),
		header(underLoad, "Workload, load", "8-GPU tasks against first fit", "Others against FIFO")...)
	var groups []plotGroup
	for _, w := range set.UnderLoad(t) {
		group := plotGroup{label: fmt.Sprintf("%s, %.0f%%", w.Name, 100*w.Load)}
		cells := []any{group.label}
		var large, other []bySeed
		for _, c := range underLoad {
			l, s, errs := make(bySeed, o.seeds), make(bySeed, o.seeds), make([]error, o.seeds)
			eachSeed(set, o.seeds, func(i int, seed uint64) {
				waits, err := w.Replay(w.Load, o.tasks, seed, c.policy)
				l[i], s[i], errs[i] = waits.Large, waits.Other, err
			})
			if err := errors.Join(errs...); err != nil {
				return fmt.Errorf("%s on %s: %w", c.name, w.Name, err)
			}
			large, other, group.waits = append(large, l), append(other, s), append(group.waits, trace.Waits{Large: l.mean(), Other: s.mean()})
			cells = append(cells, fmt.Sprintf("%.0f / %.0f", l.mean(), s.mean()))
		}
		againstFirstFit, againstFIFO := large[3].over(large[0]), other[3].over(other[1])
		out.row(append(cells, againstFirstFit.format("%.2f"), againstFIFO.format("%.3f"))...)
		out.atMost(w.Name+": wait of 8-GPU tasks against first fit's", againstFirstFit.ofMeans, 0.25)
		out.atMost(w.Name+": wait of other tasks against strict FIFO's", againstFIFO.ofMeans, 1.0/20)
		groups = append(groups, group)
	}
	if o.plot == "" {
		return nil
	}
	return writePlot(o.plot, groups)
}

func benchFill(o options, out *report) error {
	// On a small cluster one task is worth more than the goal's margin, so it gets more seeds: about so many nodes for each that was asked for.
	const nodesPerSeed = 1200
	set, t, err := o.workloads()
	if err != nil {
		return err
	}
	out.table(fmt.Sprintf("Percentage of GPUs in use once all are asked for, on the %s workloads (the range over the seeds from %d)", set.Name, set.FirstSeed),
		header(atFilling, "Workload", "Points above the best baseline", "Seeds")...)
	for _, w := range set.Filling(t) {
		cells, seeds := []any{w.Name}, o.seeds*max(nodesPerSeed/len(w.Nodes), 1)
		var filled []bySeed
		for _, c := range atFilling {
			percent := make(bySeed, seeds)
			eachSeed(set, seeds, func(i int, seed uint64) { percent[i] = w.Fill(seed, c.policy) })
			filled, cells = append(filled, percent), append(cells, fmt.Sprintf("%.2f", percent.mean()))
		}
		above := filled[3].minus(slices.MaxFunc(filled[:3], byMean))
		out.row(append(cells, above.format("%+.2f"), seeds)...)
		out.atLeast(w.Name+": points filled above the best baseline", above.ofMeans, -0.2)
	}
	return nil
}
