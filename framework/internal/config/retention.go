package config

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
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

func readAudit(v doc.Value) *audit.Retention {
	if !v.Given() {
		return nil
	}
	fields, _ := v.Fields(`{"keepFor": "365d", "keepRecords": 1000000}`, doc.Hints{"keepruns": "keepRecords", "maxrecords": "keepRecords"})
	defer fields.Close()
	retention, keepFor := audit.DefaultRetention, fields.Get("keepFor")
	if age := readKeepFor(keepFor); age != nil {
		retention.KeepFor = *age
	}
	if retention.KeepFor > 0 && minutesOrMonths.MatchString(text(keepFor)) {
		keepFor.Refuse(keepFor.Describe()+" is in minutes, and would remove nearly all records at once", `give months in days, such as "180d"`)
	}
	if records := readKeepRuns(fields.Get("keepRecords")); records != nil {
		retention.KeepRecords = *records
	}
	return &retention
}
