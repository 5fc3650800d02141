package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
)

const (
	// pollEvery is how stale logs and progress may be. A job's end is noticed at once.
	pollEvery = 300 * time.Millisecond
	// reconnectFor is how long a server may be away, as for an upgrade, before a follower gives up.
	reconnectFor = 15 * time.Minute
	// patience is how long a job waits before its reason is worth telling.
	patience = time.Second
)

// follower follows jobs to their end.
type follower struct {
	*printer
	client *client.Client
	// logs, if set, is shown each state of each job.
	logs *logPrinter
	// progress asks for a line whenever a task starts or is lost, and on a terminal for a live one.
	// Why a job waits is always told.
	progress bool
	// ready follows a service only until it has what its last change asked for.
	ready bool
	// ownFramework says that there is no server, which might go away and come back.
	ownFramework bool

	away atomic.Bool
	line *progressLine
}

// await follows a server's jobs and prints how they ended. Ctrl-C only detaches from them.
func (f *follower) await(ctx context.Context, list client.JobList) error {
	detached, err := f.followOrDetach(ctx, list.Jobs)
	if err == nil {
		err = f.printResults(list, f.logs != nil)
	}
	switch {
	case err != nil:
		return err
	case !detached:
		return verdict(slices.DeleteFunc(list.Jobs, f.isReady))
	case f.ready:
		f.say("detached; the change goes on: see tfmesos status")
	default:
		f.say("detached; the jobs go on: see tfmesos wait, logs and kill")
	}
	return exitError{code: exitDetached}
}

func (f *follower) isReady(job client.Job) bool {
	service := job.Service
	return f.ready && service != nil && !job.State.Ended() && !service.Deploying && service.Ready >= service.Instances
}

// followOrDetach follows a server's jobs, and reports whether Ctrl-C cut that short.
func (f *follower) followOrDetach(ctx context.Context, jobs []client.Job) (detached bool, err error) {
	ctx, stop := untilSignal(ctx)
	defer stop()
	if err = f.follow(ctx, jobs); ctx.Err() != nil {
		return true, nil
	}
	return false, err
}

// follow updates the jobs in place until all have ended, or ctx does.
func (f *follower) follow(ctx context.Context, jobs []client.Job) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if f.logs != nil {
		defer f.logs.flush()
	}
	if f.progress && f.screen.Live() {
		f.line = newProgressLine(f.screen, jobs)
		defer f.screen.SetStatus("")
	}
	var followers sync.WaitGroup
	for i := range jobs {
		followers.Go(func() {
			if err := f.followJob(ctx, &jobs[i]); err != nil {
				fail(err)
			}
		})
	}
	followers.Wait()
	return context.Cause(ctx)
}

func (f *follower) followJob(ctx context.Context, job *client.Job) error {
	story := narrator{term: f.terminal, told: map[string]client.TaskState{}}
	for {
		if f.progress {
			story.tellTasks(*job)
		}
		story.tellReason(*job)
		if f.line != nil {
			f.line.update(*job)
		}
		if f.logs != nil {
			if err := f.persist(ctx, func() error { return f.logs.print(ctx, *job) }); err != nil {
				return err
			}
		}
		if job.State.Ended() || f.isReady(*job) {
			return nil
		}
		err := f.persist(ctx, func() error {
			next, err := f.client.Job(ctx, job.ID, client.JobOptions{Run: job.Run, Wait: pollEvery})
			if err == nil {
				*job = next
			}
			return err
		})
		if err != nil {
			return err
		}
	}
}

// persist repeats a request for as long as the server is away.
func (f *follower) persist(ctx context.Context, request func() error) error {
	var since time.Time
	for {
		err := request()
		if f.ownFramework || !serverAway(err) || ctx.Err() != nil || !since.IsZero() && time.Since(since) > reconnectFor {
			if err == nil && !since.IsZero() {
				f.sayOnChange(false, "the server is back")
			}
			return fromServer(err)
		}
		if since.IsZero() {
			since = time.Now()
			f.sayOnChange(true, fmt.Sprintf("%v; trying again for %s", err, reconnectFor))
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollEvery):
		}
	}
}

// sayOnChange speaks once for all the jobs.
func (f *follower) sayOnChange(away bool, text string) {
	if f.away.Swap(away) != away {
		f.say("%s", text)
	}
}

func serverAway(err error) bool {
	return err != nil && (statusOf(err) == 0 || statusOf(err) == http.StatusServiceUnavailable)
}

// narrator tells what is new about one job.
type narrator struct {
	term *terminal
	told map[string]client.TaskState // by attempt id

	reason      string
	reasonSince time.Time
	toldReason  string
}

func (n *narrator) tellTasks(job client.Job) {
	for _, task := range job.Tasks {
		for _, attempt := range launched(task) {
			if before := n.told[attempt.ID]; before != attempt.State {
				n.told[attempt.ID] = attempt.State
				n.tellAttempt(job.ID+" "+taskName(task), attempt, before, attempt.ID != task.ID)
			}
		}
	}
}

func (n *narrator) tellReason(job client.Job) {
	if job.Reason != n.reason {
		n.reason, n.reasonSince = job.Reason, time.Now()
	}
	if !job.State.Ended() && n.reason != "" && n.reason != n.toldReason && time.Since(n.reasonSince) >= patience {
		n.toldReason = n.reason
		n.term.say("%s", headline(job))
	}
}

func (n *narrator) tellAttempt(name string, attempt client.Attempt, before client.TaskState, retried bool) {
	if !attempt.StartedAt.IsZero() && before != client.TaskRunning && before != client.TaskUnreachable {
		text := fmt.Sprintf("%s started on %s", name, attempt.Host)
		if len(attempt.GPUs) > 0 {
			text += " with " + strings.Join(gpuNames(attempt), ", ")
		}
		if attempt.Report != nil {
			text += "; it sees " + seen(attempt.Report)
		}
		if ports := listening(attempt); ports != "" {
			text += "; ports: " + printable(ports)
		}
		n.term.say("%s", text)
	}
	if attempt.State == client.TaskLost || attempt.State == client.TaskFailed && retried {
		n.term.say("%s, attempt %d, ended %s: %s", name, attempt.Number, attempt.State, attempt.Reason)
	}
}

// awaitOperation returns the operation once it is done, and shows each state of it to onProgress.
func awaitOperation(ctx context.Context, c *client.Client, op client.Operation, onProgress func(client.Operation)) (_ client.Operation, err error) {
	for onProgress(op); !op.Done; onProgress(op) {
		select {
		case <-ctx.Done():
		case <-time.After(pollEvery):
			op, err = c.Operation(ctx, op.ID)
		}
		if ctx.Err() != nil {
			return op, errInterrupted
		} else if err != nil {
			return op, fromServer(err)
		}
	}
	return op, nil
}
