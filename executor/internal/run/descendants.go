package run

import (
	"os"

	"github.com/prometheus/procfs"
)

// descendants lists the processes below this one, as far as /proc shows them.
func descendants() []procfs.ProcStat {
	all, _ := procfs.AllProcs() // without /proc, only the process group can be reached
	children := make(map[int][]procfs.ProcStat)
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	var found []procfs.ProcStat
	adopt := func(parent int) {
		found = append(found, children[parent]...)
		delete(children, parent) // the listing is not atomic, so reused ids could form a cycle
	}
	adopt(os.Getpid())
	for i := 0; i < len(found); i++ {
		adopt(found[i].PID)
	}
	return found
}
