package run

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
)

func TestMemoryCgroup(t *testing.T) {
	v1 := func(controller, root string) *procfs.MountInfo {
		return &procfs.MountInfo{FSType: "cgroup", Root: root, MountPoint: "/cg/" + controller, SuperOptions: map[string]string{controller: ""}}
	}
	v2 := &procfs.MountInfo{FSType: "cgroup2", Root: "/", MountPoint: "/cg"}
	hybrid := []procfs.Cgroup{{Path: "/other"}, {HierarchyID: 4, Controllers: []string{"memory"}, Path: "/docker/a"}}

	assert.Equal(t, "/cg/memory/docker/a", memoryCgroup(hybrid, []*procfs.MountInfo{v2, v1("cpu", "/"), v1("memory", "/")}), "v1 host")
	assert.Equal(t, "/cg/memory", memoryCgroup(hybrid, []*procfs.MountInfo{v1("memory", "/docker/a")}), "v1 container")
	assert.Empty(t, memoryCgroup(hybrid, []*procfs.MountInfo{v1("memory", "/docker/b")}), "someone else's")
	assert.Equal(t, "/cg/a.scope", memoryCgroup([]procfs.Cgroup{{Path: "/a.scope"}}, []*procfs.MountInfo{v2}), "v2 host")
	assert.Equal(t, "/cg", memoryCgroup([]procfs.Cgroup{{Path: "/"}}, []*procfs.MountInfo{v2}), "v2 container")
	assert.Empty(t, memoryCgroup(nil, nil))
}

func TestOOMKillsCountFromTheStart(t *testing.T) {
	for file, format := range map[string]string{
		"memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill %d\n",
		"memory.events":      "max 90\noom 7\noom_kill %d\noom_group_kill 0\n",
	} {
		dir := t.TempDir()
		fixture.WriteFile(t, filepath.Join(dir, "cgroup.procs"), fmt.Sprintln(os.Getpid()))
		fixture.WriteFile(t, filepath.Join(dir, file), fmt.Sprintf(format, 2))
		watch := watchCgroup(dir)
		assert.False(t, watch.kills().Ours(true), file)

		fixture.WriteFile(t, filepath.Join(dir, file), fmt.Sprintf(format, 3))
		assert.Equal(t, OOMKills{Count: 1}, watch.kills(), file)

		fixture.WriteFile(t, filepath.Join(dir, "cgroup.procs"), fmt.Sprintf("1\n%d\n", os.Getpid()))
		assert.False(t, watch.kills().Ours(false), "the victim may have been a neighbour")
		assert.True(t, watch.kills().Ours(true))
	}
}
