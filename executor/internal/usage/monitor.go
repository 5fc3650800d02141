// Package usage watches a task's GPUs through nvidia-smi: whether they are fit
// for the task before it starts, how busy they are, and whether its command uses them.
package usage

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	// Samples come every quickPause until each GPU has been seen computing, so that a short use is not missed.
	// After quickFor they come half as often for a GPU that is still unused, and otherwise every slowPause.
	quickPause = time.Second
	quickFor   = 10 * time.Minute
	slowPause  = 10 * time.Second
	slowAnswer = 5 * time.Second

	// A command that ends sooner than this may have done all its work between two samples.
	judgedAfter = 20 * time.Second
	// A program may take its memory this long before it starts to compute.
	computesWithin = time.Minute
)

// A Monitor watches the GPUs of one task. It is not safe for concurrent use.
type Monitor struct {
	// Log is the start of the command's standard error, which may say why it uses no GPU.
	Log run.Head

	sampler
	launch   *pb.Launch
	evidence []*evidence // by GPU
	// wasFaulty is set if the task started in spite of a fault.
	wasFaulty bool
	// ranFor is the time from the command's start to the latest sample.
	ranFor time.Duration
}

// NewMonitor returns a monitor that uses the nvidia-smi of the task's environment.
func NewMonitor(launch *pb.Launch, allocation *gpu.Allocation, env run.Env) *Monitor {
	return &Monitor{sampler: newSampler(allocation, env), launch: launch}
}

// Before notes the level of each GPU's use before the task touches it, and returns nil or why the task must not start.
func (m *Monitor) Before(ctx context.Context) *pb.Outcome {
	if len(m.allocation.GPUs) == 0 {
		return nil
	}
	readings := m.examine(ctx)
	if m.occupied(readings) != nil && !m.launch.SkipHealth && wait.Sleep(ctx, quickPause) {
		readings = m.examine(ctx) // the driver may still have been clearing up after the task before
	}
	for _, r := range readings {
		m.evidence = append(m.evidence, newEvidence(r))
	}
	fault := m.fault(readings)
	switch m.wasFaulty = fault != ""; {
	case m.launch.SkipHealth:
		return nil
	case m.wasFaulty:
		return cause.GPUFaulty.Because("The task did not start, because %s.", fault)
	}
	return m.occupied(readings)
}

func (m *Monitor) fault(readings []reading) string {
	for _, r := range readings {
		if r.fault != "" {
			return fmt.Sprintf("its %s %s is faulty: %s", m.allocation.Noun(), r.Id, r.fault)
		}
	}
	return ""
}

func (m *Monitor) occupied(readings []reading) *pb.Outcome {
	for _, r := range readings {
		if r.occupant != "" {
			return cause.GPUOccupied.Because("The task did not start, because its %s %s is occupied: %s.", m.allocation.Noun(), r.Id, r.occupant)
		}
	}
	return nil
}

// Watch samples the GPUs from the command's start until ctx ends. It calls stop with the
// task's outcome if the job requires a GPU to be used within a time, and none has been.
func (m *Monitor) Watch(ctx context.Context, send func(*pb.Samples), stop func(*pb.Outcome)) {
	start := time.Now()
	h, told := newHistory(start), 0
	for due := time.Duration(0); len(m.evidence) > 0 && wait.Sleep(ctx, m.nextPause()); {
		asked := time.Now()
		readings := m.sample(ctx)
		if ctx.Err() != nil {
			return
		}
		m.noteWait(time.Since(asked))
		m.add(time.Since(start), readings)

		samples := &pb.Samples{Usage: m.Usage()}
		for _, r := range readings {
			samples.Gpus = append(samples.Gpus, r.GPUSample)
		}
		// Quick samples are for the evidence. The scheduler needs fewer, unless the evidence has changed.
		if findings := len(samples.Usage.Used) + len(samples.Usage.Warnings); findings != told || m.ranFor >= due {
			due = m.ranFor + min(m.ranFor, slowPause)
			if h.add(time.Now(), samples.Gpus) || findings != told {
				send(samples)
			}
			told = findings
		}
		if m.overdue() && m.noneUsed() {
			stop(m.unusedOutcome())
		}
	}
}

// noteWait counts a slow answer as a missed sample, since a use may have come and gone meanwhile.
func (m *Monitor) noteWait(took time.Duration) {
	if took <= slowAnswer {
		return
	}
	for _, e := range m.evidence {
		e.missed, e.problem = e.missed+1, fmt.Sprintf("nvidia-smi took more than %v to answer", slowAnswer)
	}
}

func (m *Monitor) add(ranFor time.Duration, readings []reading) {
	m.ranFor = ranFor
	for i, r := range readings {
		m.evidence[i].add(r)
	}
}

func (m *Monitor) nextPause() time.Duration {
	unreached := slices.ContainsFunc(m.evidence, func(e *evidence) bool { return !e.reached })
	switch {
	case m.ranFor < quickFor && (unreached || slices.ContainsFunc(m.evidence, (*evidence).onlyReached)):
		return quickPause
	case slices.ContainsFunc(m.evidence, (*evidence).unused):
		return 2 * quickPause
	}
	return slowPause
}

func (m *Monitor) required() time.Duration {
	return time.Duration(m.launch.RequireGpuWithinSeconds) * time.Second
}

func (m *Monitor) overdue() bool { return m.required() > 0 && m.ranFor >= m.required() }

// ids returns those of the GPUs whose evidence meets a condition.
func (m *Monitor) ids(meets func(*evidence) bool) []string {
	var ids []string
	for i, e := range m.evidence {
		if meets(e) {
			ids = append(ids, m.allocation.GPUs[i].ID)
		}
	}
	return ids
}

// unused returns the GPUs that the samples show the command not to have used.
func (m *Monitor) unused() []string {
	if m.ranFor < judgedAfter && !m.overdue() {
		return nil
	}
	return m.ids((*evidence).unused)
}

func (m *Monitor) noneUsed() bool { return len(m.evidence) > 0 && len(m.unused()) == len(m.evidence) }

// Usage returns what the samples so far show, or nil for a task with no GPU.
func (m *Monitor) Usage() *pb.GPUUsage {
	if len(m.evidence) == 0 {
		return nil
	}
	u := &pb.GPUUsage{Used: m.ids(func(e *evidence) bool { return e.reached })}
	warn := func(format string, args ...any) { u.Warnings = append(u.Warnings, fmt.Sprintf(format, args...)) }
	switch unused := m.unused(); {
	case m.noneUsed():
		warn("The command has not used %s. %s", m.itsGPUs(), m.likelyCause())
	case len(u.Used) == 0:
		u.Unknown = true
	case len(unused) > 0:
		warn("The command has used only %d of its %s, and not %s. A program uses one unless it is written for more, "+
			`as with tf.distribute.MirroredStrategy; or ask for fewer "gpus".`, len(u.Used), m.allocation.Count(len(m.evidence)), strings.Join(unused, ", "))
	}
	if idle := m.ids((*evidence).onlyReached); len(idle) > 0 && m.ranFor >= computesWithin {
		warn("The command has taken memory on the %s %s, but no sample has shown it computing there. "+
			"Its work may be on the CPU, or waiting for its input.", m.allocation.Noun(), strings.Join(idle, ", "))
	}
	if u.Unknown && m.overdue() {
		warn("tfmesos.requireGpuWithin could not be enforced, since the samples cannot tell whether the command uses %s%s.", m.itsGPUs(), m.whyUnknown())
	}
	return u
}

func (m *Monitor) itsGPUs() string {
	if len(m.evidence) == 1 {
		return "its " + m.allocation.Noun()
	}
	return "any of its " + m.allocation.Count(len(m.evidence))
}

func (m *Monitor) whyUnknown() string {
	for _, e := range m.evidence {
		if e.problem != "" {
			return ": " + e.problem
		}
	}
	return ""
}
