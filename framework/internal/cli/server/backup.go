package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

func backupCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE|DIR",
		Short: "Save a copy of a running server's records, tokens and uploads",
		Long: `Save a copy of a running server's records, with its users' tokens, its uploads and its list of results.
Output folders are not in it. It needs an admin's token.

In a folder, the file is named after the time. No file is ever overwritten. The
copy holds every job's environment, so only you can read it.

To restore it, stop serve, copy it to tfmesos.db in serve's --data, and start serve.`,
		Example: "  tfmesos backup /var/backups/tfmesos/\n  tfmesos backup before-upgrade.db",
		Args:    cmdutil.Needs("one file or folder to write to", 1),
	}
	return term.OnServer(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		ctx, stop := cmdutil.UntilSignal(ctx) // to remove the part
		defer stop()
		path, err := backupPath(args[0])
		if err != nil {
			return err
		}
		size, err := saveBackup(ctx, c, path)
		if failed, ofTheFile := errors.AsType[*fs.PathError](err); ofTheFile {
			return fmt.Errorf("cannot write %s: %w; choose another place", path, failed.Err)
		} else if err != nil {
			return cmdutil.FromServer(err)
		}
		return term.Print(map[string]any{"file": path, "bytes": size}, func(w io.Writer) {
			fmt.Fprintf(w, "saved %s (%s)\n", cmdutil.Printable(path), units.BytesSize(float64(size)))
		})
	})
}

func backupPath(given string) (string, error) {
	if given == "" || given == "-" {
		return "", errors.New("backup writes to a file, so that a broken copy is never taken for one; give a name such as tfmesos-backup.db")
	}
	if info, err := os.Stat(given); err == nil && info.IsDir() || strings.HasSuffix(given, "/") {
		given = filepath.Join(given, time.Now().UTC().Format("tfmesos-20060102-150405.db"))
	}
	if _, err := os.Lstat(given); err == nil {
		return "", fmt.Errorf("%s exists; give a new name, or a folder", given)
	}
	return given, nil
}

// saveBackup gives the file its name only once it is whole and on disk.
func saveBackup(ctx context.Context, c *client.Client, path string) (int64, error) {
	part, err := os.CreateTemp(filepath.Dir(path), ".tfmesos-backup-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(part.Name())
	defer part.Close()
	size, err := c.Backup(ctx, part)
	if err != nil {
		return 0, err
	}
	if err := part.Sync(); err != nil {
		return 0, err
	}
	// A rename alone would replace a file that has appeared meanwhile.
	reserved, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(reserved.Close(), os.Rename(part.Name(), path)); err != nil {
		return 0, errors.Join(err, os.Remove(path))
	}
	return size, nil
}
