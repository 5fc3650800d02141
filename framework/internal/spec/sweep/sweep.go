// Package sweep reads the parameters of experiments, and multiplies them out.
package sweep

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// The limits of one sweep.
const (
	MaxExperiments = 10_000
	MaxNames       = 200
	// maxSize bounds the names and values of all experiments together, since each is stored with its own.
	maxSize = 64 << 20
	// maxVariable is the most that Linux passes to a program in one variable.
	maxVariable = 128<<10 - 1
)

const (
	gridExample = `{"LR": [0.1, 0.01], "BS": [32, 64]}`
	setExample  = `{"LR": 0.1, "BS": 32}`
	howToShrink = "give fewer values, or split it over several jobs"
)

// Plan is a sweep that has not been multiplied out: an experiment is one set from each factor.
// The first factor varies slowest. No sweep at all is nil.
type Plan []Factor

// Factor lists alternatives.
type Factor [][]job.Param

// Read reads a grid or a list of sets.
func Read(v doc.Value) Plan {
	switch v.Kind() {
	case doc.Object:
		return readGrid(v).warnRepeats(v)
	case doc.List:
		if v.Len() > MaxExperiments {
			refuseTooMany(v)
			return nil
		}
		return readSets(v).warnRepeats(v)
	}
	v.MustBe("a grid, a list of parameter sets or a file's name", "write it like "+gridExample)
	return nil
}

func readGrid(v doc.Value) Plan {
	members := v.Members("")
	switch {
	case !checkNames(v, len(members)):
		return nil
	case len(members) == 0:
		refuseEmpty(v)
	case len(members) < v.Len():
		v.Warn(`a parameter that is null or has no value is not set in any experiment; write "" for an empty value`)
	}
	var plan Plan
	for _, member := range members {
		if member.Kind() == doc.List && member.Len() > MaxExperiments {
			refuseTooMany(member)
			return nil
		}
		values := member.OneOrMany()
		if member.Kind() == doc.List && (len(values) == 0 || len(values) < member.Len()) {
			member.Refuse("the list is empty or contains null", `give one or more values, with "" for an empty one`)
		}
		if !CheckName(member, member.Key()) || len(values) == 0 {
			continue
		}
		var factor Factor
		for _, value := range values {
			factor = append(factor, []job.Param{ReadParam(member.Key(), value)})
		}
		plan = append(plan, factor)
	}
	return plan
}

func readSets(v doc.Value) Plan {
	var factor Factor
	checked, empty := map[string]bool{job.ArrayIndex: true}, true // a list may spell out an array, or a part of one
	for _, item := range v.Items("") {
		var set []job.Param
		for _, member := range item.Members(setExample) {
			if name := member.Key(); !checked[name] {
				checked[name] = true
				CheckName(member, name)
			}
			set = append(set, ReadParam(member.Key(), member))
		}
		if item.Kind() == doc.Object && len(set) < item.Len() {
			item.Warn(`a parameter that is null is not set in this experiment; write "" for an empty value`)
		}
		factor, empty = append(factor, set), empty && len(set) == 0 && (item.Kind() == doc.Object || item.Empty())
	}
	if empty {
		refuseEmpty(v)
		return nil
	}
	return Plan{factor}
}

func refuseEmpty(v doc.Value) {
	v.Refuse("the sweep has no experiments", "give at least one parameter a value")
}

func refuseTooMany(v doc.Value) {
	v.Refuse(fmt.Sprintf("the sweep has more than the %d experiments that it may have", MaxExperiments), howToShrink)
}

func checkNames(v doc.Value, n int) bool {
	if n > MaxNames {
		v.Refuse(fmt.Sprintf("the sweep has %d parameters, and may have %d", n, MaxNames), `move those that do not vary to "env"`)
	}
	return n <= MaxNames
}

func checkBytes(v doc.Value, size int) bool {
	if size > maxSize {
		v.Refuse(fmt.Sprintf("the experiments' parameters come to more than %d MiB", maxSize>>20), "pass the names of files in place of long values")
	}
	return size <= maxSize
}

// ReadParam reads the value of one parameter.
func ReadParam(name string, v doc.Value) job.Param {
	if v.Kind() == doc.List || v.Kind() == doc.Object {
		v.Refuse("a parameter's value becomes a variable, so it cannot be "+v.Describe(), `put it in double quotes, as in "[64, 32]"`)
		return job.Param{Name: name}
	}
	value, _ := v.Text()
	if len(name)+len("=")+len(value) > maxVariable {
		v.Refuse(fmt.Sprintf("%d bytes is more than Linux passes to a program in one variable (128 KiB)", len(value)), "pass the name of a file that contains it")
	}
	return job.Param{Name: name, Value: value}
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`)
	notInName    = regexp.MustCompile(`\W+`)
	reservedName = regexp.MustCompile(
		`^((TFMESOS|MESOS|MARATHON_APP|PORT)_.*|PORT\d*|PORTS|HOST|TF_CONFIG|NV_GPU|(CUDA|NVIDIA)_VISIBLE_DEVICES)$`)
)

// CheckName reports whether a parameter may have this name, and refuses it at the value at if not.
func CheckName(at doc.Value, name string) bool {
	switch {
	case !variableName.MatchString(name):
		fix := "use letters, digits and underscores, starting with a letter"
		if near := strings.Trim(notInName.ReplaceAllString(name, "_"), "_"); variableName.MatchString(near) {
			fix += fmt.Sprintf(", as in %q", near)
		}
		at.Refuse(diag.Quote(name)+" cannot name a variable", fix)
	case reservedName.MatchString(name):
		at.Refuse("tfmesos keeps the name "+name+" for a variable that it sets", fmt.Sprintf("use another, such as %q", "MY_"+name))
	default:
		return true
	}
	return false
}

// Respell returns name, or the nearest one that a parameter may have.
func Respell(name string) string {
	name = notInName.ReplaceAllString(name, "_")
	if !variableName.MatchString(name) || reservedName.MatchString(name) {
		return "MY_" + name
	}
	return name
}

// Names lists the parameters in the order in which they first appear.
func (p Plan) Names() []string {
	var names []string
	seen := map[string]bool{}
	for _, factor := range p {
		for _, set := range factor {
			for _, param := range set {
				if !seen[param.Name] {
					seen[param.Name], names = true, append(names, param.Name)
				}
			}
		}
	}
	return names
}

// Count returns the number of experiments, or refuses at v a sweep that is too large and returns 0.
func (p Plan) Count(v doc.Value) int {
	if !checkNames(v, len(p.Names())) {
		return 0
	}
	product := big.NewInt(1)
	for _, factor := range p {
		product.Mul(product, big.NewInt(int64(len(factor))))
	}
	if product.Cmp(big.NewInt(MaxExperiments)) > 0 {
		v.Refuse(fmt.Sprintf("the sweep has %s experiments, and may have %d", product, MaxExperiments), howToShrink)
		return 0
	}
	count, size := int(product.Int64()), 0
	for _, factor := range p {
		for _, set := range factor {
			for _, param := range set {
				size += (len(param.Name) + len(param.Value)) * (count / len(factor))
			}
		}
	}
	if !checkBytes(v, size) {
		return 0
	}
	return count
}

// Sets returns each experiment's parameters. The plan must have passed Count.
func (p Plan) Sets() [][]job.Param {
	sets := [][]job.Param{nil}
	for _, factor := range p {
		next := make([][]job.Param, 0, len(sets)*len(factor))
		for _, set := range sets {
			for i, more := range factor {
				if i < len(factor)-1 {
					next = append(next, slices.Concat(set, more))
				} else {
					next = append(next, append(set, more...)) // the last to need set may grow it in place
				}
			}
		}
		sets = next
	}
	return sets
}

// warnRepeats warns at v of experiments that are the same. It returns p.
func (p Plan) warnRepeats(v doc.Value) Plan {
	for _, factor := range p {
		seen, repeats, first := map[string]bool{}, 0, ""
		for _, set := range factor {
			words := make([]string, len(set))
			for i, param := range set {
				words[i] = param.Name + "=" + param.Value
			}
			slices.Sort(words)
			key := strings.Join(words, "\x00")
			if seen[key] {
				if repeats++; repeats == 1 {
					first = diag.Quote(strings.Join(words, " "))
				}
			}
			seen[key] = true
		}
		if repeats > 1 {
			first += fmt.Sprintf(", the first of %d repeats,", repeats)
		}
		if repeats > 0 {
			v.Warn(first + " is given more than once, and runs each time; to tell such experiments apart, add a parameter such as SEED")
		}
	}
	return p
}
