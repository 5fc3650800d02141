package upload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/go-units"
)

// maxNamed is how many files or folders a refusal names.
const maxNamed = 5

const howToShrink = "list what the job does not need in " + OwnIgnore + ", and give it data through a volume or \"fetch\""

func (l *listing) tooLarge() error {
	files, folders := map[string]int64{}, map[string]int64{}
	for _, e := range l.entries {
		if e.size > 0 {
			files[e.name] = e.size
		}
		if top, _, nested := strings.Cut(e.name, "/"); nested {
			folders[top+"/"] += e.size
		}
	}
	show := func(size int64) string { return units.BytesSize(float64(size)) }
	largest := "The largest files are " + greatest(files, show)
	if len(folders) > 0 {
		largest += ", and the largest folders " + greatest(folders, show)
	}
	return fmt.Errorf("it holds %s, and %w. %s; %s", show(l.size), ErrTooLarge, largest, howToShrink)
}

func (l *listing) tooMany() error {
	counts := map[string]int64{}
	for _, e := range l.entries {
		top, _, nested := strings.Cut(e.name, "/")
		if !nested {
			top = "."
		}
		counts[top+"/"]++
	}
	return fmt.Errorf("it has too many files: %w. Of those counted so far, most are in %s; %s",
		ErrTooLarge, greatest(counts, func(n int64) string { return fmt.Sprint(n) }), howToShrink)
}

// greatest lists the names with the greatest amounts.
func greatest(amounts map[string]int64, show func(int64) string) string {
	names := slices.SortedFunc(maps.Keys(amounts), func(a, b string) int {
		return cmp.Or(cmp.Compare(amounts[b], amounts[a]), cmp.Compare(a, b))
	})
	names = names[:min(len(names), maxNamed)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%q (%s)", name, show(amounts[name]))
	}
	return strings.Join(names, ", ")
}
