package agent

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	pb "github.com/tfmesos/tfmesos/proto"
)

// unusedFor is how long another version stays after a scheduler last asked for it.
// A scheduler that still wants it finds it gone, and installs it again.
const unusedFor = 30 * 24 * time.Hour

// Digest returns a file's SHA-256, in hex.
func Digest(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// Install returns a path from which later tasks on the agent can start the executor at self. One that was
// fetched is copied into the agent's work_dir. A user who may not write there leaves it in the
// sandbox, where it lasts until the agent removes old sandboxes.
func Install(self, sandbox string) (string, error) {
	if slices.Contains(pb.PackagedExecutors(), self) {
		return self, nil
	}
	digest, err := Digest(self)
	if err != nil {
		return "", err
	}
	if i := strings.LastIndex(sandbox, "/slaves/"); i >= 0 {
		folder := filepath.Join(sandbox[:i], pb.InstallFolder)
		kept := filepath.Join(folder, digest, filepath.Base(self))
		if kept == self || copyProgram(self, kept) == nil {
			_ = os.Chtimes(filepath.Dir(kept), time.Time{}, time.Now()) // only its owner may
			removeUnused(folder, digest)
			return kept, nil
		}
	}
	return self, nil
}

// copyProgram replaces the target atomically, since another scheduler's task may be starting it.
func copyProgram(source, target string) error {
	dir := filepath.Dir(target)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := renameio.NewPendingFile(target, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o755))
	if err != nil {
		return err
	}
	defer out.Cleanup() //nolint:errcheck // what is left only takes room
	if _, err := io.Copy(out, in); err != nil {
		return err
	}
	return out.CloseAtomicallyReplace()
}

func removeUnused(folder, digest string) {
	entries, _ := os.ReadDir(folder) // what cannot be removed only takes room
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.Name() != digest && time.Since(info.ModTime()) > unusedFor {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}
