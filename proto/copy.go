package tfmesospb

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Paths in the sandbox of a task whose outputs are copied.
const (
	// SandboxOutput stands for the run's output folder, and SandboxInputs holds those of its dependencies.
	SandboxOutput = "tfmesos-output"
	SandboxInputs = "tfmesos-inputs"
	// SandboxCopy holds the snapshots, each in a folder with an IndexFile.
	SandboxCopy = ".tfmesos-copy"
	IndexFile   = "index"
	// FinalSnapshot is the folder of the index that follows the command's end.
	FinalSnapshot = SandboxCopy + "/final"
	// WritingFile has a recent Writing, in case the executor dies.
	WritingFile = SandboxCopy + "/writing"
)

// MaxIndexEntries is the most files and folders that are copied from one task.
const MaxIndexEntries = 1_000_000

// RestorePath is followed by an attempt's id. From there an executor downloads a tar archive of the
// task's earlier outputs or, given one of Copy.inputs as the parameter input, of that. Copy.token is its bearer token.
const RestorePath = "/outputs/"

// SnapshotDir returns the folder of a snapshot in the sandbox.
func SnapshotDir(number int64) string { return SandboxCopy + "/" + strconv.FormatInt(number, 10) }

// IsLog reports whether a file is, by its name, of use however much of it has been written.
func IsLog(name string) bool {
	name = path.Base(name)
	return slices.Contains([]string{".log", ".out", ".err", ".jsonl", ".csv", ".tsv"}, path.Ext(name)) ||
		name == "log" || name == "log.txt" || strings.Contains(name, "tfevents")
}

// FileMode returns the entry's type and permissions, without setuid and the like.
func (e *IndexEntry) FileMode() fs.FileMode {
	return fs.FileMode(e.GetMode()) & (fs.ModeType | fs.ModePerm)
}
