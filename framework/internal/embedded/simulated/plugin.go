package simulated

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

const pluginName = "libsimulated_gpu.so"

// The sources have a folder of their own, so that Go does not take them for cgo.
//
//go:embed plugin/*.c plugin/*.h
var sources embed.FS

// The plugin runs this file from its own folder.
//
//go:embed plugin/simulated_gpu.py
var adapter string

// compilerArgs link with nothing, not even libc: the plugin then names no symbol
// version, and uses whichever libc the task's Python has loaded. The other flags
// keep a new toolchain from substituting functions that an old libc lacks.
var compilerArgs = []string{
	"-shared", "-fPIC", "-nostdlib", "-O1",
	"-std=c11", "-D_POSIX_C_SOURCE=200809L", "-U_FORTIFY_SOURCE", "-fno-stack-protector",
	fmt.Sprintf("-DSIMULATED_MEMORY_MIB=%d", memoryMiB),
	"-o", pluginName, "plugin/simulated_gpu.c", "plugin/driver.c",
}

// installPlugin puts the plugin at path, or returns a note on why it could not be built.
func installPlugin(ctx context.Context, path string) (note string, err error) {
	_, missing := os.Stat(path)
	library, err := cachedPlugin(ctx)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil && missing == nil:
		return "", nil // An earlier build serves.
	case err != nil:
		return fmt.Sprintf("TensorFlow cannot list the simulated GPUs, so only their device nodes will be checked: %v. "+
			"Install a C compiler with libc's headers, such as the packages gcc and libc6-dev.", err), nil
	}
	return "", cmp.Or(updateFile(filepath.Join(filepath.Dir(path), "simulated_gpu.py"), adapter, fileMode), updateFile(path, string(library), fileMode))
}

// cachedPlugin returns the compiled plugin. The cache only saves time, so one
// that is missing or read-only is no error.
func cachedPlugin(ctx context.Context) ([]byte, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return compilePlugin(ctx)
	}
	path := filepath.Join(cache, "tfmesos", "simulated-gpu-"+sourceHash()+".so")
	if library, err := os.ReadFile(path); err == nil && len(library) > 0 {
		return library, nil
	}
	library, err := compilePlugin(ctx)
	if err == nil && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = updateFile(path, string(library), fileMode)
	}
	return library, err
}

func sourceHash() string {
	hash := sha256.New()
	fmt.Fprintln(hash, runtime.GOOS, runtime.GOARCH, compilerArgs)
	names, _ := fs.Glob(sources, "plugin/*") // embedded files can always be read
	for _, name := range names {
		text, _ := sources.ReadFile(name)
		fmt.Fprintf(hash, "%s %d\n%s", name, len(text), text)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12])
}

func compilePlugin(ctx context.Context) ([]byte, error) {
	cc, err := exec.LookPath("cc")
	if err != nil {
		return nil, errors.New("there is no cc on PATH to build its plugin")
	}
	work, err := os.MkdirTemp("", "tfmesos-plugin-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, sources); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, cc, compilerArgs...)
	cmd.Dir = work
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("cc could not build its plugin (%w): %s", err, firstError(out))
	}
	return os.ReadFile(filepath.Join(work, pluginName))
}

// firstError picks the line of a compiler's output that says most.
func firstError(output []byte) []byte {
	lines := bytes.Split(bytes.TrimSpace(output), []byte("\n"))
	i := slices.IndexFunc(lines, func(line []byte) bool { return bytes.Contains(line, []byte("error")) })
	return lines[max(i, 0)]
}
