package simulated

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
)

// TestMain keeps the tests out of the user's cache.
func TestMain(m *testing.M) {
	cache, err := os.MkdirTemp("", "simulated-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(cache)
	if err := os.Setenv("XDG_CACHE_HOME", cache); err != nil {
		panic(err)
	}
	m.Run()
}

func prepare(t *testing.T, dir string, count int) gpu.Host {
	t.Helper()
	host, _, err := prepareCount(t.Context(), dir, count)
	require.NoError(t, err)
	return host
}

func pluginPath(host gpu.Host) string {
	return filepath.Join(host.Simulated, "driver", "lib64", pluginName)
}

func TestPrepareMakesGPUsThatAnyUserCanRead(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	dir := t.TempDir()
	host := prepare(t, dir, 3)

	require.Len(t, host.Devices, 3)
	var nodes []string
	for _, d := range host.Devices {
		assert.Regexp(t, `^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, d.ID)
		assert.Contains(t, d.Model, "Simulated")
		nodes = append(nodes, filepath.Base(d.Path))

		text, err := os.ReadFile(filepath.Join(dir, "driver", "gpus", d.BusID, "information"))
		require.NoError(t, err)
		minor := strings.TrimPrefix(filepath.Base(d.Path), "nvidia")
		assert.Regexp(t, `(?s)GPU UUID:\s+`+d.ID+`\n.*Bus Location:\s+`+d.BusID+`\nDevice Minor:\s+`+minor+`\n.*\nMemory: 2048 MiB\n`, string(text))
	}
	assert.Equal(t, []string{"nvidia1", "nvidia0", "nvidia3"}, nodes, "no minor equals its index")

	for _, g := range host.Access(host.Devices, false).GPUs {
		assert.DirExists(t, g.GetLockPath())
	}
	for _, name := range append(nodes, "nvidiactl", "nvidia-uvm") {
		info, err := os.Stat(filepath.Join(dir, "dev", name))
		require.NoError(t, err)
		assert.NotZero(t, info.Mode()&fs.ModeCharDevice, name)
	}
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		want := fs.FileMode(0o004)
		if info.IsDir() {
			want = 0o005
		}
		assert.Equal(t, want, info.Mode()&want, path)
		return nil
	}))
}

func TestAnAgentReadsBackWhatWasPrepared(t *testing.T) {
	host := prepare(t, t.TempDir(), 4)
	resources, flag := host.AgentFlags()
	assert.Equal(t, "gpu_ids:{"+strings.Join(gpu.IDs(host.Devices), ",")+"}", resources)

	attributes := map[string]string{}
	for entry := range strings.SplitSeq(flag, ";") {
		name, value, _ := strings.Cut(entry, ":")
		attributes[name] = value
	}
	assert.EqualExportedValues(t, host, gpu.Describe(attributes, nil))
}

func TestPrepareKeepsUUIDs(t *testing.T) {
	dir := t.TempDir()
	two := prepare(t, dir, 2)
	require.NoError(t, os.Remove(two.Devices[0].Path))

	four := prepare(t, dir, 4)
	assert.Equal(t, two.Devices, four.Devices[:2])
	assert.True(t, exists(two.Devices[0].Path), "a missing node is made again")
	assert.Equal(t, two, prepare(t, dir, 2))
	assert.Equal(t, four, prepare(t, dir, 4))
	assert.NotEqual(t, two.Devices[0].ID, prepare(t, t.TempDir(), 2).Devices[0].ID)
}

func TestConcurrentCallsAgree(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "gpus")
	hosts := make([]gpu.Host, 4)
	var group errgroup.Group
	for i := range hosts {
		group.Go(func() (err error) {
			hosts[i], _, err = prepareCount(t.Context(), dir, 8)
			return err
		})
	}
	require.NoError(t, group.Wait())
	for _, host := range hosts[1:] {
		assert.Equal(t, hosts[0], host)
	}
}

func TestPrepareRefuses(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(root, "used", "dev"), 0o755))
	damaged := prepare(t, filepath.Join(root, "damaged"), 1)
	require.NoError(t, os.WriteFile(filepath.Join(damaged.Simulated, "driver", "gpus", damaged.Devices[0].BusID, "information"), nil, 0o644))

	for _, c := range []struct {
		dir   string
		count int
		want  string
	}{
		{"gpus", 0, "ask for 1 to 64"},
		{"gpus", MaxCount + 1, "ask for 1 to 64"},
		{"my gpus", 1, "choose a path"},
		{"a:b", 1, "choose a path"},
		{"a;b", 1, "choose a path"},
		{"used", 1, "choose a new or empty folder"},
		{"damaged", 1, "remove it"},
	} {
		_, _, err := prepareCount(t.Context(), filepath.Join(root, c.dir), c.count)
		assert.ErrorContains(t, err, c.want, c.dir)
	}
	made, err := os.ReadDir(root)
	require.NoError(t, err)
	assert.Len(t, made, 2, "a refusal leaves nothing behind")
}

func TestPrepareLeavesTheModeOfAFolderInUse(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "private")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "letters"), 0o700))
	prepare(t, dir, 1)
	info, err := os.Stat(dir)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o700), info.Mode().Perm())
}

func TestPrepareWithoutAWorkingCompiler(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())

	host, note, err := prepareCount(t.Context(), t.TempDir(), 2)
	require.NoError(t, err)
	assert.Len(t, host.Devices, 2)
	assert.NoFileExists(t, pluginPath(host))
	assert.Regexp(t, "only their device nodes.*no cc on PATH.*Install", note)

	broken := "#!/bin/sh\necho 'In file included from driver.c:'\necho 'fatal error: dirent.h: No such file'\nexit 1\n"
	require.NoError(t, os.WriteFile(filepath.Join(bin, "cc"), []byte(broken), 0o755))
	_, note, err = prepareCount(t.Context(), t.TempDir(), 2)
	require.NoError(t, err)
	assert.Regexp(t, "only their device nodes.*dirent.h.*Install", note)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err = prepareCount(ctx, t.TempDir(), 2)
	assert.ErrorIs(t, err, context.Canceled)
}

// prepareCount is Apply with no change but the count.
func prepareCount(ctx context.Context, dir string, count int) (host gpu.Host, note string, err error) {
	if err := CheckCount(count); err != nil {
		return gpu.Host{}, "", err
	}
	folder, err := Apply(ctx, dir, Change{Count: count})
	return folder.Host, folder.Note, err
}
