package disk

import (
	"io/fs"
	"syscall"
	"time"
)

// SyncAll writes out all that has been written to any file system.
func SyncAll(string) error { return syscall.Sync() }

// ChangeTime is set by the kernel at every change of a file. No program can set it back.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctimespec.Unix())
}
