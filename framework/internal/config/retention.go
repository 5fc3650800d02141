package config

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

// AgeFix says what ParseAge takes.
const AgeFix = "give a time with its unit, such as 30d or 12h, or 0 for ever"

// ParseAge reads a duration, which may be in days. A bare number is none: 30 taken for seconds would prune everything.
func ParseAge(text string) (time.Duration, bool) {
	text, unit := strings.ReplaceAll(text, " ", ""), time.Duration(1)
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		if _, err := strconv.ParseFloat(days, 64); err == nil {
			text, unit = days+"h", 24
		}
	}
	age, err := time.ParseDuration(text)
	return age * unit, err == nil && age >= 0 && age <= math.MaxInt64/unit
}

func readKeepFor(v doc.Value) *time.Duration {
	if v.Empty() {
		return nil
	}
	age, ok := ParseAge(text(v))
	if !ok {
		v.Refuse(v.Describe()+" is not a usable duration", AgeFix)
	}
	return &age
}

func readKeepRuns(v doc.Value) *int {
	if v.Empty() {
		return nil
	}
	return new(v.Int(0, doc.Range{Max: math.MaxInt32, Fix: "give a number such as 10000, or 0 for no limit"}))
}
