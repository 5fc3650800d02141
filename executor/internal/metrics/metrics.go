// Package metrics reads the metrics in a job's output folder: those that it logs while it runs, and those that it leaves.
package metrics

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tfmesos/tfmesos/executor/internal/report"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/scalars"
)

// FileName is the name of the metrics in an output folder.
const FileName = "metrics.json"

const (
	maxFileBytes = 8 << 20
	// With the limits of package scalars, maxText keeps one list of metrics under 14 KiB.
	maxText = 80
)

var errNotRegular = errors.New("it is not a regular file")

// A Version tells a folder's metrics from those that it had earlier. That of a folder with none is the zero value.
type Version struct {
	inode    uint64
	size     int64
	modified syscall.Timespec
}

// VersionIn returns the version of the metrics in a folder.
func VersionIn(dir string) Version { return versionOf(filepath.Join(dir, FileName)) }

func versionOf(path string) Version {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil {
		return Version{}
	}
	return Version{stat.Ino, stat.Size, stat.Mtim}
}

// Read returns the metrics in a folder, or none if it has no such file. With an
// error, which is a line for the job's log, it still returns what it could read. Names and texts pass through mask.
func Read(dir string, mask func(string) string) ([]*pb.Metric, error) {
	path := filepath.Join(dir, FileName)
	text, err := readRegular(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("no metrics are reported from %s: %w", path, err)
	}
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	entries, syntaxErr := scalars.Parse(text)
	metrics := hide(scalars.Choose(entries), mask)
	switch {
	case syntaxErr != nil:
		err = fmt.Errorf("cannot read all of %s: %w; write one JSON object, or one on each line", path, syntaxErr)
	case len(metrics) < len(entries):
		err = fmt.Errorf("%d of the %d metrics in %s are left out: at most %d are reported, with names of up to %d bytes",
			len(entries)-len(metrics), len(entries), path, scalars.MaxCount, scalars.MaxName)
	}
	return metrics, err
}

// readRegular looks before it opens, since a FIFO would block and a device may act on being opened.
func readRegular(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, errors.Unwrap(err)
	} else if !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	// Another task of the run may have replaced it since.
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, errNotRegular)
	}
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB; keep only the final values in it", maxFileBytes>>20)
	}
	return text, err
}

// hide masks names and texts, and then cuts them. A secret that had been cut would no longer be recognised.
func hide(metrics []*pb.Metric, mask func(string) string) []*pb.Metric {
	for _, m := range metrics {
		m.Name = report.Head(mask(m.Name), scalars.MaxName)
		if value, ok := m.Value.(*pb.Metric_Text); ok {
			value.Text = report.Head(mask(value.Text), maxText)
		}
	}
	return metrics
}
