package sweep

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
)

func TestASweepIsCountedBeforeItIsBuilt(t *testing.T) {
	names := func(n int, prefix string) string {
		var all []string
		for i := range n {
			all = append(all, fmt.Sprint(prefix, i))
		}
		return strings.Join(all, ",") + "\n"
	}
	const many = 50 * MaxExperiments
	for _, c := range []struct{ text, says string }{
		{"A\n" + strings.Repeat("1\n", many), "more than the 10000 experiments"},
		{"A,B\n" + strings.Repeat("1\n", many), "more than the 10000 experiments"},
		{strings.Repeat(`{"A":1}`+"\n", many), "more than the 10000 experiments"},
		{names(1000, "A") + strings.Repeat(names(1000, ""), 500), "1000 parameters"},
		{names(MaxNames, strings.Repeat("A", 100)) + strings.Repeat(strings.Repeat("1,", MaxNames)+"\n", MaxExperiments/2), "more than 64 MiB"},
	} {
		file, report := File{Name: "s", Data: []byte(c.text)}, diag.NewReport("s")
		allocations := testing.AllocsPerRun(1, func() { assert.Nil(t, file.Read(report)) })
		assert.ErrorContains(t, report.Err(), c.says)
		assert.Less(t, allocations, 10.0*MaxExperiments, c.says)
	}
}

func TestAGridsParameterWithNoValueDrawsAWarning(t *testing.T) {
	report := diag.NewReport("s.yaml")
	assert.Equal(t, []string{"LR"}, File{Name: "s.yaml", Data: []byte("LR: [1, 2]\nOPT:\n")}.Read(report).Names())
	assert.Contains(t, fmt.Sprint(report.Warnings()), "is not set in any experiment")
}
