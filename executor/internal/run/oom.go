package run

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// OOMKills is what a memory cgroup's counter shows.
type OOMKills struct {
	// Count is the number of processes that the kernel killed.
	Count int
	// Shared is set if the cgroup contains other processes too, which may have been the victims.
	Shared bool
}

// Ours reports whether a process of the program was killed, given whether
// it runs in a container, all of whose processes count as its own.
func (k OOMKills) Ours(container bool) bool { return k.Count > 0 && (container || !k.Shared) }

// An oomWatch counts out-of-memory kills from the moment of its creation.
type oomWatch struct {
	dir      string // empty without a memory cgroup
	baseline int
	shared   bool
}

func watchOOM() oomWatch {
	self, err := procfs.Self()
	if err != nil {
		return oomWatch{}
	}
	groups, _ := self.Cgroups()
	mounts, _ := self.MountInfo()
	return watchCgroup(memoryCgroup(groups, mounts))
}

func watchCgroup(dir string) oomWatch {
	w := oomWatch{dir: dir}
	if dir != "" {
		w.baseline, w.shared = w.counter(), w.hasOthers()
	}
	return w
}

// kills is to be called when the program's processes are gone.
func (w oomWatch) kills() OOMKills {
	if w.dir == "" {
		return OOMKills{}
	}
	return OOMKills{Count: w.counter() - w.baseline, Shared: w.shared || w.hasOthers()}
}

func (w oomWatch) counter() int {
	for _, name := range []string{"memory.events", "memory.oom_control"} { // v2, v1
		text, _ := os.ReadFile(filepath.Join(w.dir, name))
		for line := range strings.Lines(string(text)) {
			if value, ok := strings.CutPrefix(line, "oom_kill "); ok {
				n, _ := strconv.Atoi(strings.TrimSpace(value))
				return n
			}
		}
	}
	return 0
}

func (w oomWatch) hasOthers() bool {
	text, _ := os.ReadFile(filepath.Join(w.dir, "cgroup.procs"))
	return strings.TrimSpace(string(text)) != strconv.Itoa(os.Getpid())
}

// memoryCgroup returns the folder of a process's memory cgroup, or "". Where
// both versions are mounted, the memory controller is in v1 if it is listed there.
func memoryCgroup(groups []procfs.Cgroup, mounts []*procfs.MountInfo) string {
	i := slices.IndexFunc(groups, func(g procfs.Cgroup) bool { return slices.Contains(g.Controllers, "memory") })
	v1 := i >= 0
	if !v1 {
		if i = slices.IndexFunc(groups, func(g procfs.Cgroup) bool { return g.HierarchyID == 0 }); i < 0 {
			return ""
		}
	}
	for _, m := range mounts {
		_, memory := m.SuperOptions["memory"]
		if v1 && m.FSType == "cgroup" && memory || !v1 && m.FSType == "cgroup2" {
			// A container's mount starts at its own cgroup, not at the root.
			if rel, err := filepath.Rel(m.Root, groups[i].Path); err == nil && filepath.IsLocal(rel) {
				return filepath.Join(m.MountPoint, rel)
			}
		}
	}
	return ""
}

// raiseOOMScore makes a child forked before restore is called a likelier victim
// than this process, which has to live to report it. Setting the score after
// the fork would miss whatever the child had started by then.
func raiseOOMScore() (restore func()) {
	const file, step, highest = "/proc/self/oom_score_adj", 500, 1000
	text, _ := os.ReadFile(file)
	score, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return func() {}
	}
	set := func(score int) { _ = os.WriteFile(file, []byte(strconv.Itoa(score)), 0) }
	set(min(max(score, 0)+step, highest))
	return func() { set(score) }
}
