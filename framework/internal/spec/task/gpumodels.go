package task

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
)

const (
	modelExample = `["A100", "H100"]`
	maxModels    = 100
	// No GPU that TensorFlow can use has less memory, in MiB. A smaller number was meant in GB.
	leastGPUMemory = 256
)

var gpuMemoryRange = doc.Range{Max: 1 << 22, Fix: `give the least memory of each GPU in MiB, such as 40000, or with a unit, such as "40GiB"`}

func readModels(v doc.Value) []string {
	var models []string
	if v.Kind() == doc.List {
		models = v.Words(modelExample)
	} else if text, ok := v.Text(); ok {
		models = strings.FieldsFunc(text, func(r rune) bool { return r == '|' || r == ',' })
		if len(models) == 0 {
			models = []string{text} // to be refused
		}
	}
	if len(models) > maxModels {
		v.Refuse(fmt.Sprintf("there are %d models, and a task may name %d", len(models), maxModels), "name fewer, or ask by tfmesos.gpuMemory")
		return nil
	}
	for i, model := range models {
		if models[i] = strings.TrimSpace(model); !strings.ContainsFunc(model, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
			v.Refuse(fmt.Sprintf("%q names no model", model), "give words of the name that tfmesos gpus shows, like "+modelExample)
		}
	}
	return models
}

func readGPUMemory(v doc.Value) int {
	if _, isNumber := v.AsNumber(); isNumber || v.Kind() != doc.String {
		mib := v.Int(0, gpuMemoryRange)
		if mib > 0 && mib < leastGPUMemory {
			v.Refuse(fmt.Sprintf("%d is in MiB, which any GPU has", mib), fmt.Sprintf(`write "%dGB" if that is meant`, mib))
		}
		return mib
	}
	text, _ := v.Text()
	mib, ok := parseSize(text)
	if !ok || float64(mib) > gpuMemoryRange.Max {
		v.Refuse(v.Describe()+" is not a size", gpuMemoryRange.Fix)
	}
	// A card that is sold as 16 GB may show 15360 MiB, so GB is taken to mean 10⁹ bytes, as on the box.
	if unit := strings.ToLower(strings.TrimSpace(text)); strings.HasSuffix(unit, "gb") || strings.HasSuffix(unit, "g") {
		mib = int(float64(mib) * 1e9 / (1 << 30))
	}
	return mib
}
