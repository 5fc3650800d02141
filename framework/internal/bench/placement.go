package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tfmesos/tfmesos/framework/internal/bench/trace"
)

const (
	generatedNodes = 1200
	// firstSeed is past those on which placement's weights were tuned.
	firstSeed = 11
)

type contender struct {
	name   string
	policy trace.NewPolicy
}

var (
	underLoad = []contender{{"First fit", trace.FirstFit}, {"Strict FIFO", trace.StrictFIFO}, {"BestFit", trace.BestFit}, {"tfmesos", tfmesos}}
	atFilling = []contender{{"First fit", trace.FirstFit}, {"BestFit", trace.BestFit}, {"FGD", trace.FGD}, {"tfmesos", tfmesos}}
)

func (o options) workload() (t *trace.Trace, name string, err error) {
	if o.trace == "" {
		return trace.Generate(generatedNodes), "a generated workload", nil
	}
	t, err = trace.Read(o.trace)
	return t, "the trace", err
}

// eachSeed runs all at once, since simulated time does not depend on the machine.
func (o options) eachSeed(run func(i int, seed uint64)) {
	var runs sync.WaitGroup
	for i := range o.seeds {
		runs.Go(func() { run(i, uint64(firstSeed+i)) })
	}
	runs.Wait()
}

func header(first string, contenders []contender) []any {
	columns := []any{first}
	for _, c := range contenders {
		columns = append(columns, c.name)
	}
	return columns
}

func benchLoad(o options, out *report) error {
	t, name, err := o.workload()
	if err != nil {
		return err
	}
	out.table("Mean wait in seconds, of 8-GPU tasks / of all others, on "+name, header("List, load", underLoad)...)
	var groups []plotGroup
	for _, list := range trace.LoadedLists {
		group := plotGroup{label: fmt.Sprintf("%s, %.0f%%", list.Name, 100*list.Load)}
		cells := []any{group.label}
		for _, c := range underLoad {
			waits, errs := make([]trace.Waits, o.seeds), make([]error, o.seeds)
			o.eachSeed(func(i int, seed uint64) { waits[i], errs[i] = t.Load(list.Name, list.Load, o.tasks, seed, c.policy) })
			if err := errors.Join(errs...); err != nil {
				return fmt.Errorf("%s on %s: %w", c.name, list.Name, err)
			}
			var mean trace.Waits
			for _, w := range waits {
				mean.Large, mean.Other = mean.Large+w.Large/float64(o.seeds), mean.Other+w.Other/float64(o.seeds)
			}
			group.waits, cells = append(group.waits, mean), append(cells, fmt.Sprintf("%.0f / %.0f", mean.Large, mean.Other))
		}
		out.row(cells...)
		firstFit, fifo, ours := group.waits[0], group.waits[1], group.waits[3]
		out.atMost(list.Name+": wait of 8-GPU tasks against first fit's", ours.Large/firstFit.Large, 1.0/3)
		out.atMost(list.Name+": wait of other tasks against strict FIFO's", ours.Other/fifo.Other, 1.0/20)
		groups = append(groups, group)
	}
	if o.plot == "" {
		return nil
	}
	return writePlot(o.plot, groups)
}

func benchFill(o options, out *report) error {
	t, name, err := o.workload()
	if err != nil {
		return err
	}
	out.table("Percentage of GPUs in use once all are asked for, on "+name, header("List", atFilling)...)
	for _, list := range trace.FillLists {
		cells, means := []any{list}, make([]float64, len(atFilling))
		for c := range atFilling {
			filled := make([]float64, o.seeds)
			o.eachSeed(func(i int, seed uint64) { filled[i] = t.Fill(list, seed, atFilling[c].policy) })
			for _, percent := range filled {
				means[c] += percent / float64(o.seeds)
			}
			cells = append(cells, fmt.Sprintf("%.2f", means[c]))
		}
		out.row(cells...)
		out.atLeast(list+": points filled above the best baseline", means[3]-slices.Max(means[:3]), -0.2)
	}
	return nil
}
