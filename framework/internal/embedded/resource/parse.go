package resource

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// Parse reads the text syntax of mesos-agent --resources, such as
// "cpus:8;ports:[31000-32000];gpu_ids:{GPU-a,GPU-b}", without reservations.
func Parse(text string) (List, error) {
	var resources []mesos.Resource
	kinds := map[string]mesos.Value_Type{}
	for _, token := range tokenize(text, ";") {
		r, err := parseResource(token)
		if err != nil {
			return List{}, fmt.Errorf("resource %q: %w", token, err)
		}
		if kind, seen := kinds[r.Name]; seen && kind != r.GetType() {
			return List{}, fmt.Errorf("resource %q is both %v and %v", r.Name, kind, r.GetType())
		}
		kinds[r.Name] = r.GetType()
		resources = append(resources, r)
	}
	return FromProto(resources)
}

func parseResource(token string) (mesos.Resource, error) {
	pair := tokenize(token, ":")
	if len(pair) != 2 {
		return mesos.Resource{}, errors.New("missing or extra ':'")
	}
	if strings.ContainsAny(pair[0], "()") {
		return mesos.Resource{}, errors.New("an embedded agent cannot reserve it for a role")
	}
	v, err := parseValue(pair[1])
	if err != nil {
		return mesos.Resource{}, err
	}
	if v.Type == mesos.TEXT {
		return mesos.Resource{}, errors.New("the value must be a non-negative number, [ranges] or a {set}")
	}
	return mesos.Resource{Name: strings.TrimSpace(pair[0]), Type: v.Type.Enum(), Scalar: v.Scalar, Ranges: v.Ranges, Set: v.Set}, nil
}

// ParseAttributes reads the syntax of mesos-agent --attributes, such as "rack:a;floor:2".
func ParseAttributes(text string) ([]mesos.Attribute, error) {
	var attributes []mesos.Attribute
	for _, token := range tokenize(text, ";\n") {
		name, value, _ := strings.Cut(token, ":")
		if name == "" || value == "" {
			return nil, fmt.Errorf("attribute %q: want name:value", token)
		}
		v, err := parseValue(value)
		if err != nil {
			return nil, fmt.Errorf("attribute %q: %w", token, err)
		}
		if v.Type == mesos.SET {
			return nil, fmt.Errorf("attribute %q: an attribute cannot be a set; leave out the braces", token)
		}
		attributes = append(attributes, mesos.Attribute{Name: name, Type: v.Type, Scalar: v.Scalar, Ranges: v.Ranges, Text: v.Text})
	}
	return attributes, nil
}

func parseValue(text string) (mesos.Value, error) {
	text = strings.ReplaceAll(text, " ", "")
	switch {
	case text == "":
		return mesos.Value{}, errors.New("empty value")
	case !balanced(text, '{', '}') || !balanced(text, '[', ']') || !balanced(text, '(', ')'):
		return mesos.Value{}, errors.New("mismatched brackets")
	case text[0] == '[':
		ranges, err := parseRanges(text)
		return mesos.Value{Type: mesos.RANGES, Ranges: &mesos.Value_Ranges{Range: ranges}}, err
	case strings.Contains(text, "["):
		return mesos.Value{}, errors.New("unexpected '['")
	case text[0] == '{':
		return mesos.Value{Type: mesos.SET, Set: &mesos.Value_Set{Item: tokenize(text, "{},\n")}}, nil
	case strings.Contains(text, "{"):
		return mesos.Value{}, errors.New("unexpected '{'")
	}
	// Go reads "1_0" as a number, and Mesos does not.
	if v, err := strconv.ParseFloat(text, 64); err == nil && v >= 0 && !math.IsInf(v, 0) && !strings.Contains(text, "_") {
		return mesos.Value{Type: mesos.SCALAR, Scalar: &mesos.Value_Scalar{Value: v}}, nil
	}
	return mesos.Value{Type: mesos.TEXT, Text: &mesos.Value_Text{Value: text}}, nil
}

func parseRanges(text string) (mesos.Ranges, error) {
	bounds := tokenize(text, "[]-,\n")
	if len(bounds)%2 != 0 {
		return nil, errors.New("want ranges such as [1-5,8-8]")
	}
	var ranges mesos.Ranges
	for i := 0; i < len(bounds); i += 2 {
		begin, beginErr := strconv.ParseUint(bounds[i], 10, 63)
		end, endErr := strconv.ParseUint(bounds[i+1], 10, 63)
		if beginErr != nil || endErr != nil || begin > end {
			return nil, fmt.Errorf("%s-%s is not a range of non-negative integers", bounds[i], bounds[i+1])
		}
		ranges = append(ranges, mesos.Value_Range{Begin: begin, End: end})
	}
	return ranges.Sort().Squash(), nil
}

func balanced(text string, left, right rune) bool {
	depth := 0
	for _, c := range text {
		switch c {
		case left:
			depth++
		case right:
			depth--
		}
		if depth < 0 {
			return false
		}
	}
	return depth == 0
}

// tokenize splits text at any of the separators, and drops empty pieces.
func tokenize(text, separators string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(separators, c) })
}
