package sweep

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// Array returns n experiments that differ only in job.ArrayIndex.
func Array(n int) Factor {
	indexes := make(Factor, n)
	for i := range indexes {
		indexes[i] = []job.Param{{Name: job.ArrayIndex, Value: strconv.Itoa(i)}}
	}
	return indexes
}

// Flags are what a command line or a request asks of every job in a file. The zero value asks nothing.
type Flags struct {
	// File is --sweep.
	File *File
	// Set is --set, each as NAME=VALUE.
	Set                []string
	Array, MaxParallel int
}

// Extra is what Flags ask for, once checked.
type Extra struct {
	// Whole is from --sweep and --array, which a job with a sweep of its own cannot take.
	Whole Plan
	// Set is from --set, with a factor for each name.
	Set         Plan
	MaxParallel int
}

// Read checks the flags.
func (f Flags) Read(report *diag.Report) Extra {
	flag := func(name, text string) doc.Value {
		return doc.Root(&doc.Node{Kind: doc.String, Text: text}, report.On(name))
	}
	var extra Extra
	if f.File != nil {
		extra.Whole = f.File.Read(report)
	}
	counts := doc.Range{Max: MaxExperiments, Fix: "give a number of experiments, such as 4"}
	extra.MaxParallel = flag("--max-parallel", strconv.Itoa(f.MaxParallel)).Int(0, counts)
	array := flag("--array", strconv.Itoa(f.Array))
	if n := array.Int(0, counts); n > 0 {
		if slices.Contains(extra.Whole.Names(), job.ArrayIndex) {
			array.Refuse("the sweep gives "+job.ArrayIndex+" itself", "leave out one of the two")
		}
		extra.Whole = append(extra.Whole, Array(n))
	}

	var names []string
	for _, text := range f.Set {
		name, value, ok := strings.Cut(text, "=")
		v := flag("--set", value)
		switch {
		case !ok:
			v.Refuse(diag.Quote(text)+" has no value", "write NAME=VALUE, and repeat --set for each value")
		case !utf8.ValidString(value):
			v.Refuse(diag.Quote(text)+" is not UTF-8 text", "check the terminal's encoding")
		case CheckName(v, name):
			i := slices.Index(names, name)
			if i < 0 {
				if i = len(names); i == MaxNames {
					v.Refuse(fmt.Sprintf("more than %d names are set", MaxNames), `move some to the job's "env"`)
					return extra
				}
				names, extra.Set = append(names, name), append(extra.Set, nil)
			}
			extra.Set[i] = append(extra.Set[i], []job.Param{ReadParam(name, v)})
		}
	}
	extra.Set.warnRepeats(flag("--set", ""))
	return extra
}
