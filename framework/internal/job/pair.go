package job

import (
	"fmt"
	"slices"
	"strings"
)

// Pairing finds the experiments of a sweep that a run reads: those that have its values for the parameters that they pair by.
// Where they pair by none, that is all of them.
type Pairing struct {
	names []string
	byKey map[string][]int
}

// NewPairing takes the Pair of a job, and the parameters of each experiment of one of its dependencies.
func NewPairing(pair []string, sets [][]Param) *Pairing {
	p := &Pairing{byKey: map[string][]int{}}
	for _, name := range pair {
		if slices.ContainsFunc(sets, func(set []Param) bool { _, has := valueOf(set, name); return has }) {
			p.names = append(p.names, name)
		}
	}
	for i, set := range sets {
		key := p.key(set, nil)
		p.byKey[key] = append(p.byKey[key], i)
	}
	return p
}

// Paired reports whether there is any parameter to pair by.
func (p *Pairing) Paired() bool { return len(p.names) > 0 }

// Key returns a run's values, as in DAY="mon". A name that is no parameter of it has the value of its variable.
func (p *Pairing) Key(spec *Spec, params []Param) string { return p.key(params, spec.Roles[0].Env) }

func (p *Pairing) key(params []Param, env map[string]string) string {
	values := make([]string, len(p.names))
	for i, name := range p.names {
		value, has := valueOf(params, name)
		if !has {
			value, has = env[name]
		}
		if values[i] = "no " + name; has {
			values[i] = fmt.Sprintf("%s=%q", name, value)
		}
	}
	return strings.Join(values, ", ")
}

// Experiments returns the numbers of those that have the Key, in order.
func (p *Pairing) Experiments(key string) []int { return p.byKey[key] }

func valueOf(set []Param, name string) (value string, has bool) {
	if i := slices.IndexFunc(set, func(p Param) bool { return p.Name == name }); i >= 0 {
		return set[i].Value, true
	}
	return "", false
}

// maxPairs bounds a job's experiments times its dependencies, since each experiment then has inputs of its own.
const maxPairs = 100_000

// CheckPair says why runs of a job with those parameters cannot be paired, and how to mend that, or returns "".
// Sweeps has the parameter sets of each of its dependencies that is a sweep, by job id.
func (s *Spec) CheckPair(own [][]Param, sweeps map[string][][]Param) (problem, fix string) {
	if len(s.Pair) == 0 || len(sweeps) == 0 {
		return "", ""
	}
	if len(own)*len(s.Dependencies) > maxPairs {
		return fmt.Sprintf("%d experiments with %d dependencies each are more than %d pairs", len(own), len(s.Dependencies), maxPairs), "split the sweep"
	}
	paired, inputs := false, make([]string, 0, len(sweeps))
	for _, id := range s.Dependencies {
		sets, isSweep := sweeps[id]
		if !isSweep {
			continue
		}
		p := NewPairing(s.Pair, sets)
		paired, inputs = paired || p.Paired(), append(inputs, id)
		for _, set := range own {
			if key := p.Key(s, set); len(p.Experiments(key)) == 0 {
				return fmt.Sprintf("%s has no experiment with %.200s", id, key), "give both jobs the same values, written alike"
			}
		}
	}
	if !paired && s.Sweep != nil {
		return fmt.Sprintf("%.200s has none of the parameters %.200s", strings.Join(inputs, ", "), strings.Join(s.Pair, ", ")),
			`give them the same names, or set "pair" to false to read all of its experiments`
	}
	return "", ""
}
