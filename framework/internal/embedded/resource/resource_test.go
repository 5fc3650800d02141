package resource

import (
	"fmt"
	"strings"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "{}",
		"cpus:0.1; cpus: 0.2;gpus:0;": "cpus:0.3",
		"mem:1.00049":                 "mem:1",
		"ports:[5-9, 1-4,20-20]":      "ports:[1-9, 20-20]",
		"ids:{b, a};ids:{c}":          "ids:{b, a, c}",
	} {
		list, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, list.String())
	}
	for text, want := range map[string]string{
		"cpus":            "missing or extra ':'",
		"ids:{00:1e.0}":   "missing or extra ':'",
		"cpus:-1":         "non-negative number",
		"cpus:NaN":        "non-negative number",
		"cpus:1e300":      "out of range",
		"gpus:1.5":        "unsigned integer",
		"gpus:1;gpus:{a}": "both SCALAR and SET",
		"ids:{a,a}":       "duplicated",
		"ids:{a":          "mismatched brackets",
		"ids:{a[0]}":      "unexpected '['",
		"ports:[1]":       "want ranges",
		"ports:[9-1]":     "not a range",
		"cpus(ml):1":      "cannot reserve",
		"a:1; :1":         "Empty resource name",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestParseAttributes(t *testing.T) {
	attributes, err := ParseAttributes("ids:GPU-a, GPU-b:1;one:0\nspan:[1-2]")
	require.NoError(t, err)
	assert.Equal(t, []mesos.Attribute{
		{Name: "ids", Type: mesos.TEXT, Text: &mesos.Value_Text{Value: "GPU-a,GPU-b:1"}},
		{Name: "one", Type: mesos.SCALAR, Scalar: &mesos.Value_Scalar{}},
		{Name: "span", Type: mesos.RANGES, Ranges: &mesos.Value_Ranges{Range: []mesos.Value_Range{{Begin: 1, End: 2}}}},
	}, attributes)

	for _, text := range []string{"a", "a:", ":b", "a: ", "a:{b}", "a:b{c}"} {
		_, err := ParseAttributes(text)
		assert.Error(t, err, text)
	}
}

func TestArithmetic(t *testing.T) {
	lists := rapid.Custom(func(t *rapid.T) List {
		begin := rapid.IntRange(0, 9).Draw(t, "begin")
		items := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.ID).Draw(t, "items")
		list, err := Parse(fmt.Sprintf("%s:%.3f;ports:[%d-%d];ids:{%s}",
			rapid.SampledFrom([]string{"cpus", "mem"}).Draw(t, "name"), rapid.Float64Range(0, 2).Draw(t, "cpus"),
			begin, rapid.IntRange(begin, 9).Draw(t, "end"), strings.Join(items, ",")))
		require.NoError(t, err)
		return list
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := lists.Draw(t, "a"), lists.Draw(t, "b")
		before := a.String() + b.String()
		sum := a.Plus(b)
		rest := sum.Minus(b)
		assert.True(t, sum.Contains(a) && sum.Contains(b))
		assert.False(t, rest.Overlaps(b))
		assert.True(t, rest.Plus(b).Contains(sum) && sum.Contains(rest.Plus(b)))
		assert.Equal(t, !a.Overlaps(b), rest.Contains(a))
		assert.Equal(t, before, a.String()+b.String(), "the operands changed")
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"cpus:8;mem:0.5", "ports:[1-5,7-9];ids:{x,y}", "rack:a\nids:a,b:c", "a:[;b:}{"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if attributes, err := ParseAttributes(text); err == nil {
			for _, a := range attributes {
				require.NotEmpty(t, a.Name)
				require.True(t, a.Scalar != nil || a.Ranges != nil || a.Text != nil)
			}
		}
		list, err := Parse(text)
		if err != nil {
			return
		}
		require.True(t, list.Minus(list).Empty())
		again, err := FromProto(list.Proto())
		require.NoError(t, err)
		require.Equal(t, list.String(), again.String())
	})
}
