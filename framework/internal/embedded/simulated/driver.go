package simulated

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

const (
	// versionSuffix keeps a simulated driver from passing for a real one.
	versionSuffix = "-simulated"
	firstVersion  = "1.0" + versionSuffix
)

//go:embed nvidia-smi.sh
var smiScript string

var versionPattern = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z._-]{0,39}$`)

// driver is the state of a folder.
type driver struct {
	dir     string
	version string
	fault   Fault
	cards   []card // by index
	// freedMinors are those whose nodes are to go.
	freedMinors []int
}

// loadDriver reads all of dir's cards, and adds new ones until there are at least count.
func loadDriver(dir string, count int) (*driver, error) {
	d := &driver{dir: dir, cards: make([]card, max(count, countCards(dir)))}
	version, err := os.ReadFile(d.file("version"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	d.version = cmp.Or(strings.TrimSpace(string(version)), firstVersion)
	d.fault = Fault(readWord(d.file(faultFile)))

	for index := range d.cards {
		if d.cards[index], err = loadCard(dir, index); err != nil {
			return nil, err
		}
	}
	d.assignMinors(nil)
	return d, nil
}

func (d *driver) file(name string) string { return filepath.Join(d.dir, gpu.SimulatedDriver, name) }

func (d *driver) reload(version string) {
	d.version = strings.TrimSuffix(version, versionSuffix) + versionSuffix
	before := make([]int, len(d.cards))
	for i := range d.cards {
		before[i], d.cards[i].minor = d.cards[i].minor, noMinor
	}
	d.assignMinors(before)
	d.freedMinors = slices.DeleteFunc(before, d.inUse)
}

// assignMinors gives each card that has none the lowest minor that is free and not
// the one that it had before. No minor equals its card's index, so that code
// which confuses the two fails here as it would on some real hosts.
func (d *driver) assignMinors(before []int) {
	for index := range d.cards {
		for minor := 0; d.cards[index].minor == noMinor; minor++ {
			if minor != index && !d.inUse(minor) && (before == nil || minor != before[index]) {
				d.cards[index].minor = minor
			}
		}
	}
}

func (d *driver) inUse(minor int) bool {
	return slices.ContainsFunc(d.cards, func(c card) bool { return c.minor == minor })
}

func (d *driver) save() error {
	var errs []error
	for _, name := range gpu.ControlNodes() {
		errs = append(errs, makeNode(filepath.Join(d.dir, gpu.SimulatedDev, name)))
	}
	for _, c := range d.cards {
		errs = append(errs, c.save(d.dir))
	}
	for _, minor := range d.freedMinors {
		errs = append(errs, removeFile(nodePath(d.dir, minor)))
	}
	errs = append(errs, setFile(d.file("topology"), topology(len(d.cards))), setFile(d.file("version"), d.version+"\n"),
		updateFile(d.file("bin/nvidia-smi"), smiScript, programMode), d.saveFault())
	return cmp.Or(errs...)
}

// topology is that of a machine with four GPUs on each socket, and NVLink within each pair.
func topology(count int) string {
	const pair, socket = 2, 4
	var text strings.Builder
	for column := range count {
		fmt.Fprintf(&text, "\tGPU%d", column)
	}
	text.WriteString("\tCPU Affinity\tNUMA Affinity\n")
	for row := range count {
		fmt.Fprintf(&text, "GPU%d", row)
		for column := range count {
			link := "SYS"
			switch {
			case row == column:
				link = " X "
			case row/pair == column/pair:
				link = "NV2"
			case row/socket == column/socket:
				link = "PHB"
			}
			text.WriteString("\t" + link)
		}
		fmt.Fprintf(&text, "\tN/A\t%d\n", row/socket)
	}
	return text.String() + "\nLegend:\n\n  These GPUs and their links are simulated.\n"
}
