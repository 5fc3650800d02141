package task

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tfmesos/tfmesos/executor/internal/logs"
	pb "github.com/tfmesos/tfmesos/proto"
)

// openLogs puts the executor between the command and its logs. A command that had the
// files themselves could fill the disk, and would empty one by writing to /dev/stdout.
func (t *Task) openLogs() {
	t.stdout, t.stderr = logs.New("stdout", t.host.Stdout, logs.Default), logs.New("stderr", t.host.Stderr, logs.Default)
	t.openTimed(t.stdout, "stdout.timed")
	t.openTimed(t.stderr, "stderr.timed")
	if t.host.Log.Writer() == t.host.Stderr { // the executor's own lines take room in that log too
		t.host.Log.SetOutput(t.stderr)
	}
}

// openTimed gives a log its timed copy in the sandbox. If that cannot be made, the log is shown without times.
func (t *Task) openTimed(log *logs.Log, name string) {
	if t.sandbox() == "" {
		return
	}
	path := filepath.Join(t.sandbox(), name)
	_ = os.Remove(path) // a fetched archive may have brought one, or a link
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o644)
	if err != nil {
		file, err = os.OpenFile(pb.TimedLogMount+name, os.O_WRONLY|os.O_APPEND, 0)
	}
	if err == nil {
		log.CopyWithTimes(file)
	}
}

// closeLogs completes an outcome with the task's warnings, and with what a reader of its logs must know.
func (t *Task) closeLogs(outcome *pb.Outcome) {
	outcome.Warnings = t.warnings
	finish := func(log *logs.Log, stream *os.File, name string) (relayed int64) {
		written, warnings := log.Finish()
		restore(stream, filepath.Join(t.sandbox(), name))
		if timed := log.TimedFile(); timed != nil {
			restore(timed, timed.Name())
		}
		outcome.Warnings = append(outcome.Warnings, warnings...)
		// Docker's streams reach the sandbox some time after they are written. The last
		// status may overtake them, so it carries the count, for which a reader can wait.
		if kind, err := stream.Stat(); t.launch.Container && err == nil && kind.Mode()&os.ModeNamedPipe != 0 {
			return written
		}
		return 0
	}
	outcome.RelayedStdout, outcome.RelayedStderr = finish(t.stdout, t.host.Stdout, "stdout"), finish(t.stderr, t.host.Stderr, "stderr")
}

// restore puts back a log that the command has removed from its sandbox, as with rm *.
func restore(log *os.File, path string) {
	info, err := log.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Sys().(*syscall.Stat_t).Nlink > 0 {
		return
	}
	removed, err := os.Open(fmt.Sprintf("/proc/self/fd/%d", log.Fd()))
	if err != nil {
		return
	}
	defer removed.Close()
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()); err == nil {
		_, _ = io.Copy(file, removed) // a full disk costs log lines, and not the task
		_ = file.Close()
	}
}

// warn tells the user something that fails no task, in its log and in its last status.
func (t *Task) warn(format string, args ...any) {
	warning := t.mask.Text(fmt.Sprintf(format, args...))
	t.host.Log.Print(warning)
	t.warnings = append(t.warnings, warning)
}
