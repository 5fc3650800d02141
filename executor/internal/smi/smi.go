// Package smi runs nvidia-smi, which may hang, and reads its tables.
package smi

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

const (
	// Name is the program's name.
	Name = "nvidia-smi"
	// MaxQuoted is how much of its output belongs in a message.
	MaxQuoted = 300
	// maxBytes holds the full report on a host of 16 GPUs, most of which is clock rates.
	maxBytes = 4 << 20
)

// HungError says that nvidia-smi did not answer in time.
type HungError struct {
	// Gone is closed once it has ended. A hung driver leaves it unkillable.
	Gone <-chan struct{}
}

func (*HungError) Error() string { return Name + " did not answer" }

// Output is what nvidia-smi printed.
type Output struct{ Stdout, Stderr string }

// Words returns both streams as one line.
func (o Output) Words() string { return strings.Join(strings.Fields(o.Stdout+" "+o.Stderr), " ") }

// Run runs the nvidia-smi at path, and kills it if ctx ends first. Beside a run.Process, which waits
// for every child, the exit status may be lost: only the output then shows a failure.
func Run(ctx context.Context, path string, env run.Env, args ...string) (Output, error) {
	stdout, stderr := run.NewTail(maxBytes), run.NewTail(MaxQuoted)
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env.List(), stdout, stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return Output{}, err
	}
	var err error
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		if err = cmd.Wait(); errors.Is(err, syscall.ECHILD) {
			err = nil
		}
	}()
	select {
	case <-gone:
		return Output{stdout.String(), stderr.String()}, err
	case <-ctx.Done():
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		return Output{}, &HungError{gone}
	}
}

// A Row is one GPU's values, by the names given to --query-gpu.
type Row map[string]string

// Value returns a field, or "" if nvidia-smi could not give it.
func (r Row) Value(name string) string {
	if strings.HasPrefix(r[name], "[") { // [N/A], [Not Supported]
		return ""
	}
	return r[name]
}

// Rows reads the output of nvidia-smi --query-gpu=… --format=csv, which must have the uuid column.
func Rows(text string) ([]Row, error) {
	r := csv.NewReader(strings.NewReader(text))
	r.TrimLeadingSpace, r.LazyQuotes, r.FieldsPerRecord = true, true, -1
	lines, err := r.ReadAll()
	if err != nil {
		return nil, err
	}
	// Warnings, as of a corrupt infoROM, come on standard output too.
	lines = slices.DeleteFunc(lines, func(line []string) bool { return strings.HasPrefix(line[0], "WARNING:") })
	if len(lines) == 0 {
		return nil, errors.New("it is empty")
	}
	names := lines[0]
	for i, title := range names {
		name, _, _ := strings.Cut(title, " [") // memory.total [MiB]
		names[i] = strings.TrimSpace(name)
	}
	if !slices.Contains(names, "uuid") {
		return nil, errors.New("it has no uuid column")
	}

	rows := make([]Row, len(lines)-1)
	for i, line := range lines[1:] {
		if len(line) != len(names) {
			return nil, fmt.Errorf("the line %.*q has the wrong number of fields", MaxQuoted, strings.Join(line, ", "))
		}
		rows[i] = Row{}
		for column, name := range names {
			rows[i][name] = strings.TrimSpace(line[column])
		}
	}
	return rows, nil
}
