// Package health runs a task's health and readiness checks, and joins their results into one verdict.
package health

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// While a failure costs nothing, a check is repeated sooner than its interval, so
// that a task which has come up is soon known to be healthy. The pause doubles between these.
const (
	firstEagerPause = 250 * time.Millisecond
	lastEagerPause  = 5 * time.Second
)

// Target is the task that is checked.
type Target struct {
	// Address is the task's own IP address.
	Address string
	// Shell runs a command line beside the task's command, and kills it when ctx ends.
	Shell func(ctx context.Context, command string) error
}

// A Failure is a check that has failed so often in a row that the task must end.
type Failure struct {
	Check string
	Count int
	Last  error
}

func (f *Failure) Error() string {
	times := fmt.Sprintf(" %d times in a row", f.Count)
	if f.Count == 1 {
		times = ""
	}
	return fmt.Sprintf("%s failed%s: %v", f.Check, times, f.Last)
}

// Watch runs the checks of a command that has just started, and calls changed with each new verdict.
// It returns nil when ctx ends, or the Failure that must end the task. No probe is then left running.
func Watch(ctx context.Context, checks []*pb.HealthCheck, target Target, changed func(*pb.Health)) (fatal *Failure) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var mu sync.Mutex
	var verdict *pb.Health
	passing := make([]bool, len(checks))
	record := func(i int, failure *Failure) {
		mu.Lock()
		defer mu.Unlock()
		passing[i] = failure == nil
		switch {
		case ctx.Err() != nil:
			return
		case failure != nil && (verdict == nil || verdict.Healthy):
			verdict = &pb.Health{Reason: failure.Error()}
			changed(verdict)
		case !slices.Contains(passing, false) && !verdict.GetHealthy():
			verdict = &pb.Health{Healthy: true}
			changed(verdict)
		}
		if failure != nil && failure.Count == int(checks[i].MaxFailures) {
			fatal = failure
			cancel()
		}
	}

	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { target.repeat(ctx, check, func(failure *Failure) { record(i, failure) }) })
	}
	<-ctx.Done()
	running.Wait()
	return fatal
}

// repeat probes until ctx ends or a readiness check has passed, and reports the results that count: nil for a pass.
func (t Target) repeat(ctx context.Context, check *pb.HealthCheck, report func(*Failure)) {
	graceEnds := time.Now().Add(seconds(check.Grace))
	pause, eager := seconds(check.Delay), firstEagerPause
	passed, failures := false, 0
	for wait.Sleep(ctx, pause) {
		starting := !passed && (check.Readiness || time.Now().Before(graceEnds))
		pause = seconds(check.Interval)
		switch err := t.probe(ctx, check); {
		case ctx.Err() != nil, errors.Is(err, errInconclusive):
		case err == nil:
			passed, failures = true, 0
			if report(nil); check.Readiness {
				return
			}
		case starting:
			pause, eager = min(pause, eager), min(2*eager, lastEagerPause)
		default:
			failures++
			report(&Failure{Check: describe(check), Count: failures, Last: err})
		}
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
