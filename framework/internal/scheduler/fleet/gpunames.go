package fleet

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
)

// WholeName returns the gpuName of the GPU that an operator means by HOST/INDEX, or by
// the start of a UUID. It returns the text itself if that is a whole name or matches none.
func (f *Fleet) WholeName(text string) (string, error) {
	// A GPU whose agent has gone may still be out of use, or claimed.
	names := slices.Collect(maps.Keys(f.state.Fleet.OutOfUse))
	for _, a := range f.state.OpenAttempts() {
		for _, id := range a.GPUs {
			names = append(names, gpuName(a.Host, id))
		}
	}
	var matches []string
	host, index, _ := strings.Cut(text, "/")
	_, notIndex := strconv.Atoi(index)
	for _, a := range f.Agents() {
		ids := gpu.IDs(a.Devices())
		for _, id := range ids {
			names = append(names, gpuName(a.Hostname, id))
		}
		if a.Hostname != host || notIndex != nil {
			continue
		}
		if device, err := a.Host.Resolve(index); err == nil && slices.Contains(ids, device.ID) {
			matches = append(matches, gpuName(host, device.ID))
		}
	}
	if slices.Contains(names, text) {
		return text, nil
	}
	for _, name := range names {
		if gpu.Abbreviates(text, name) {
			matches = append(matches, name)
		}
	}
	slices.Sort(matches)
	switch matches = slices.Compact(matches); len(matches) {
	case 0:
		return text, nil
	case 1:
		return matches[0], nil
	}
	return "", refusal.Conflict.Because("%q could be any of %d GPUs, such as %s or %s; give more of its UUID", text, len(matches), matches[0], matches[1])
}
