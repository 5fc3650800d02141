package interpreter

import (
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/tfmesos/tfmesos/executor/internal/run"
)

// This file is the file system as the shell of a dry run sees it.

// inMemory returns a file with that text, which forgets what is written to it.
func inMemory(text string) io.ReadWriteCloser {
	return struct {
		io.ReadCloser
		io.Writer
	}{io.NopCloser(strings.NewReader(text)), io.Discard}
}

// openCopy opens a copy of a regular file, which is empty for any other.
func openCopy(ctx context.Context, path string, flag int, _ os.FileMode) (io.ReadWriteCloser, error) {
	if flag&(os.O_WRONLY|os.O_RDWR) != 0 {
		return inMemory(""), nil
	}
	path = call{dir: interp.HandlerCtx(ctx).Dir}.path(path)
	return inMemory(portable(readScript(path), path)), nil
}

// substituteProcess stands in for <(…) and >(…), for which the shell would make a FIFO.
func substituteProcess(context.Context, syntax.ProcOperator) (*interp.ProcSubstFile, error) {
	return &interp.ProcSubstFile{
		Path:         "/dev/fd/" + rand.Text(),
		OpenSubshell: func(context.Context) (io.ReadWriteCloser, error) { return inMemory(""), nil },
		OpenConsumer: func(context.Context, int) (io.ReadWriteCloser, error) { return inMemory(unknown + "\n"), nil },
	}, nil
}

// standIn returns the path itself, unless it is a folder that the command enters and has yet to make, as after mkdir or git clone.
// For that it returns the nearest folder above it that exists.
func (d *dryRun) standIn(path string) string {
	if _, entered := d.entered.Load(path); !entered {
		return path
	}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(path); err == nil {
			break
		}
	}
	return path
}

func (d *dryRun) stat(ctx context.Context, path string, followLinks bool) (fs.FileInfo, error) {
	return interp.DefaultStatHandler()(ctx, d.standIn(path), followLinks)
}

func (d *dryRun) access(ctx context.Context, path string, mode interp.AccessMode) error {
	return interp.DefaultAccessHandler()(ctx, d.standIn(path), mode)
}

func readScript(path string) string { return run.ReadHead(path, maxScript) }
