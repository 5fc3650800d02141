// Command bench measures placement and scale beside their baselines, and prints the figures as Markdown.
// The times of real starts are benchmarks of the end-to-end suite. make bench runs both.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
)

type options struct {
	trace, plot, dir  string
	profile, heap     string
	offers, program   string
	seeds, tasks      int
	agents, instances int
	firstSeed         uint64
	reader, tuning    bool
}

var parts = []struct {
	name string
	run  func(options, *report) error
}{{"load", benchLoad}, {"fill", benchFill}, {"topology", benchTopology}, {"scale", benchScale}, {"ls", benchList}}

func main() {
	if len(os.Args) > 3 && os.Args[1] == asServer {
		os.Exit(runAsServer(os.Args[2], os.Args[3], os.Args[4:]))
	}
	var o options
	flag.StringVar(&o.trace, "trace", "", "the `folder` of Alibaba's cluster-trace-gpu-v2023; without it only the generated workloads run")
	flag.StringVar(&o.plot, "plot", "", "write the waits under load to this SVG `file`")
	flag.IntVar(&o.seeds, "seeds", 5, "how many runs each figure of placement is the mean of")
	flag.Uint64Var(&o.firstSeed, "seed", 0, "the first of those seeds, if not that of the set of workloads")
	flag.BoolVar(&o.tuning, "tuning", false, "measure placement on the workloads that are for tuning it, and not on those that are held out")
	flag.IntVar(&o.tasks, "tasks", 40_000, "how many tasks arrive under load")
	flag.IntVar(&o.agents, "agents", 10_000, "the size of the large cluster, which gets ten tasks an agent")
	flag.IntVar(&o.instances, "instances", 10, "how many of those tasks make a job: 1, 2, 5 or 10")
	flag.StringVar(&o.offers, "offers", "small,large", "the `sizes` of offers and of the list of agents: small has only what placement needs, and large is as from Mesos")
	flag.BoolVar(&o.reader, "reader", false, "have a client read the events of all jobs during scale")
	flag.StringVar(&o.program, "tfmesos", "", "the `file` of a tfmesos, such as a release's, to take the place of this one in scale and ls")
	flag.StringVar(&o.profile, "profile", "", "write a CPU profile of serve in the last run to this `file`")
	flag.StringVar(&o.heap, "heap", "", "write a profile of serve's heap at its largest in the last run to this `file`")
	flag.StringVar(&o.dir, "dir", ".", "a `folder` on the disk that the store should use")
	only := flag.String("only", "load,fill,topology,scale,ls", "the parts to run")
	flag.Parse()
	if err := run(o, strings.Split(*only, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, only []string) error {
	if o.seeds < 1 || o.tasks < 1 || o.agents < 10 || o.instances < 1 || tasksPerAgent%o.instances != 0 {
		return fmt.Errorf("give at least 1 seed, 1 task and 10 agents, and a number of instances that divides %d", tasksPerAgent)
	}
	// A replay makes much garbage beside a large heap. The server under test is another process.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(3 << 30)
	out := &report{}
	for _, part := range parts {
		if !slices.Contains(only, part.name) {
			continue
		}
		if err := part.run(o, out); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	if len(out.goals) == 0 {
		return fmt.Errorf("-only names no part: %q", only)
	}
	out.printGoals()
	return nil
}
