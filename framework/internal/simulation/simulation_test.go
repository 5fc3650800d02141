package simulation

import (
	"flag"
	"fmt"
	"hash/crc64"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	seeds  = flag.Uint64("seeds", quickBatch, "how many seeds to run")
	first  = flag.Uint64("first", 1, "the first of them")
	replay = flag.Uint64("seed", 0, "run only this seed, and print its trace")
	breaks = flag.String("breaks", "", "report only a violation of this `invariant`, and stop at the first")
	hashes = flag.String("hashes", "", "write the hash of each seed's trace to this `file`, to compare two versions of the code")
)

const (
	quickBatch = 300
	// maxFailures ends a batch early.
	maxFailures = 10
)

func TestSeeds(t *testing.T) {
	if *replay != 0 {
		_, violation := Run(*replay, os.Stdout)
		require.Nil(t, violation)
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(1600)) // little lives long, so collecting would take most of the time

	var taken atomic.Uint64
	var mu sync.Mutex
	var workers sync.WaitGroup
	var sums []string
	total, failures := Counts{}, map[uint64]*Violation{}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n, enough := taken.Add(1), false; n <= *seeds && !enough; n = taken.Add(1) {
				seed := *first + n - 1
				var trace io.Writer
				sum := crc64.New(crc64.MakeTable(crc64.ISO))
				if *hashes != "" {
					trace = sum
				}
				counts, violation := Run(seed, trace)
				mu.Lock()
				if trace != nil {
					sums = append(sums, fmt.Sprintf("%8d %016x\n", seed, sum.Sum64()))
				}
				for name, count := range counts {
					total[name] += count
				}
				if total["seeds"]++; violation != nil && (*breaks == "" || violation.Invariant == Invariant(*breaks)) {
					failures[seed] = violation
				}
				enough = (len(failures) >= maxFailures || len(failures) > 0 && *breaks != "") && trace == nil
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	if slices.Sort(sums); *hashes != "" {
		require.NoError(t, os.WriteFile(*hashes, []byte(strings.Join(sums, "")), 0o644))
	}

	for _, seed := range slices.Sorted(maps.Keys(failures)) {
		t.Errorf("seed %d: %v\nreplay it: make soak SEED=%[1]d", seed, failures[seed])
	}
	if t.Failed() {
		return
	}
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(total)) {
		fmt.Fprintf(&table, "\n%9d  %s", total[name], name)
	}
	t.Logf("no violation in %d seeds:%s", total["seeds"], &table)

	if *seeds < quickBatch {
		return
	}
	// A batch that no longer reaches these would pass for the wrong reason.
	for _, f := range faults {
		require.Positive(t, total[f.name], f.name)
	}
	for _, name := range []string{
		"scheduler crashes " + string(beforeWrite), "scheduler crashes " + string(afterWrite), "scheduler crashes " + string(amidCalls),
		"agents marked unreachable", "launches on a rescinded offer", "launches on a locked GPU", "updates repeated", "GPUs quarantined",
		"a user submits a gang", "a user submits a sweep", "a user retries", "a user kills", "a user drains", "runs succeeded", "runs failed", "runs killed",
		"a user scales", "a user replaces a service", "a user restarts", "services that converged", "runs pruned",
		"outputs lost", "attempts preempted", "preemptions for a single task", "launches ahead of another user",
		"reasons that name a dependency", "reasons that say in use",
		"commands that may start only once", "launches under a constraint", "experiments with an input", "starts after a dependency that failed",
		"a user extends a sweep", "a user retries downstream", "a user names a run", "a user rolls back", "rollouts that timed out",
		"partners read", "subsets read", "lists that cannot be written", "runs pruned beside live inputs",
		"a user defers", "a user undefers", "a user updates", "a user kills an experiment", "a user reconfigures", "updated timeouts that passed",
		"launches that fill a limit on CPUs or memory", "reasons that ask for a higher limit",
		"launches ahead of an earlier job whose owner had more before a restart",
	} {
		require.Positive(t, total[name], name)
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := uint64(1); seed <= 20; seed++ {
		var once, again strings.Builder
		traced, _ := Run(seed, &once)
		_, _ = Run(seed, &again) // the trace tells all
		require.Equal(t, once.String(), again.String(), "seed %d", seed)
		untraced, _ := Run(seed, nil)
		require.Equal(t, traced, untraced, "seed %d", seed)
	}
}
