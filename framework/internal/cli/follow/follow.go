// Package follow follows jobs and operations to their end, and prints their progress, logs and results.
package follow

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

const (
	// PollEvery is how stale logs and progress may be. A job's end is noticed at once.
	PollEvery = 300 * time.Millisecond
	// reconnectFor is how long a server may be away, as for an upgrade, before a follower gives up.
	reconnectFor = 15 * time.Minute
	// reasonDelay is how long a job waits before its reason is worth telling.
	reasonDelay = time.Second
)

// Follower follows jobs to their end.
type Follower struct {
	*Printer
	Client *client.Client
	// Logs, if set, is shown each state of each job.
	Logs *LogPrinter
	// Progress asks for a line whenever a task starts or is lost, and on a terminal for a live one.
	// Why a job waits is always told.
	Progress bool
	// Ready follows a service only until it has what its last change asked for.
	Ready bool
	// Until, if set, follows a job only until this holds.
	Until func(client.Job) bool
	// Replacements goes on with the run that takes a service's place in a restart or an update.
	Replacements bool
	// OwnFramework says that there is no server, which might go away and come back.
	OwnFramework bool

	away atomic.Bool
	line *progressLine
}

// Await follows a server's jobs and prints how they ended. Ctrl-C only detaches from them.
func (f *Follower) Await(ctx context.Context, list client.JobList) error {
	detached, err := f.FollowOrDetach(ctx, list.Jobs)
	if err == nil {
		err = f.PrintResults(list, f.Logs != nil)
	}
	switch {
	case err != nil:
		return err
	case !detached:
		return Verdict(slices.DeleteFunc(list.Jobs, f.isReady))
	case f.Ready:
		f.Say("detached; the change goes on: see tfmesos status")
	default:
		f.Say("detached; the jobs go on: see tfmesos wait, logs and kill")
	}
	return cmdutil.ExitError{Code: cmdutil.ExitDetached}
}

func (f *Follower) isReady(job client.Job) bool {
	service := job.Service
	return f.Ready && service != nil && !job.State.Ended() && !service.Deploying && service.Ready >= service.Instances
}

// FollowOrDetach follows a server's jobs, and reports whether Ctrl-C cut that short.
func (f *Follower) FollowOrDetach(ctx context.Context, jobs []client.Job) (detached bool, err error) {
	ctx, stop := cmdutil.UntilSignal(ctx)
	defer stop()
	if err = f.Follow(ctx, jobs); ctx.Err() != nil {
		return true, nil
	}
	return false, err
}

// Follow updates the jobs in place until all have ended, or ctx does.
func (f *Follower) Follow(ctx context.Context, jobs []client.Job) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if f.Logs != nil {
		defer f.Logs.flush()
	}
	if f.Progress && f.Screen.Live() {
		f.line = newProgressLine(f.Screen, jobs)
		defer f.Screen.SetStatus("")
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

func (f *Follower) followJob(ctx context.Context, job *client.Job) error {
	progress := narrator{term: f.Terminal, told: map[string]client.TaskState{}}
	replaced := "" // the run that was followed before this one
	for {
		if f.Progress {
			progress.tellTasks(*job)
		}
		progress.tellReason(*job)
		if f.line != nil {
			f.line.update(*job)
		}
		if f.Logs != nil {
			if err := f.persist(ctx, func() error { return f.Logs.print(ctx, *job) }); err != nil {
				return err
			}
		}
		options := client.JobOptions{Run: job.Run, Wait: PollEvery}
		switch replaceable := f.Replacements && job.Service != nil; {
		case replaceable && job.Service.ReplacedBy != "":
			replaced, options = job.Run, client.JobOptions{Run: job.Service.ReplacedBy}
			f.Say("%s was restarted or updated; following its new run, %s", job.ID, options.Run)
		case replaceable && job.State == client.Failed && replaced != "" && !f.Ready && f.servesOn(ctx, job.ID, replaced):
			replaced, options = "", client.JobOptions{Run: replaced}
			f.Say("%s; following the run that it was to replace, which serves on", strings.TrimSuffix(Headline(*job), "."))
		case job.State.Ended() || f.isReady(*job) || f.Until != nil && f.Until(*job):
			return nil
		}
		err := f.persist(ctx, func() error {
			next, err := f.Client.Job(ctx, job.ID, options)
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

// servesOn reports whether a service's run is its latest again, as after a replacement that has failed.
func (f *Follower) servesOn(ctx context.Context, id, run string) bool {
	var latest client.Job
	err := f.persist(ctx, func() (err error) {
		latest, err = f.Client.Job(ctx, id, client.JobOptions{})
		return err
	})
	return err == nil && latest.Run == run
}

// persist repeats a request for as long as the server is away.
func (f *Follower) persist(ctx context.Context, request func() error) error {
	var since time.Time
	for {
		err := request()
		if f.OwnFramework || !serverAway(err) || ctx.Err() != nil || !since.IsZero() && time.Since(since) > reconnectFor {
			if err == nil && !since.IsZero() {
				f.sayOnChange(false, "the server is back")
			}
			return cmdutil.FromServer(err)
		}
		if since.IsZero() {
			since = time.Now()
			f.sayOnChange(true, fmt.Sprintf("%v; trying again for %s", err, reconnectFor))
		}
		select {
		case <-ctx.Done():
		case <-time.After(PollEvery):
		}
	}
}

// sayOnChange speaks once for all the jobs.
func (f *Follower) sayOnChange(away bool, text string) {
	if f.away.Swap(away) != away {
		f.Say("%s", text)
	}
}

// serverAway reports whether a request may succeed later. Any answer that is not the server's own, such as a proxy's, has the status 0.
func serverAway(err error) bool {
	return err != nil && !errors.As(err, new(cmdutil.ExitError)) &&
		slices.Contains([]int{0, http.StatusServiceUnavailable, http.StatusTooManyRequests}, cmdutil.StatusOf(err))
}

// Refs names the jobs' runs.
func Refs(jobs []client.Job) []client.JobRef {
	refs := make([]client.JobRef, len(jobs))
	for i, job := range jobs {
		refs[i] = client.JobRef{ID: job.ID, Run: job.Run}
	}
	return refs
}

// narrator tells what is new about one job.
type narrator struct {
	term *cmdutil.Terminal
	told map[string]client.TaskState // by attempt id

	reason      string
	reasonSince time.Time
	toldReason  string
}

func (n *narrator) tellTasks(job client.Job) {
	for _, task := range job.Tasks {
		for _, attempt := range Launched(task) {
			if before := n.told[attempt.ID]; before != attempt.State {
				n.told[attempt.ID] = attempt.State
				n.tellAttempt(job.ID+" "+TaskName(task), attempt, before, attempt.ID != task.ID)
			}
		}
	}
}

func (n *narrator) tellReason(job client.Job) {
	if job.Reason != n.reason {
		n.reason, n.reasonSince = job.Reason, time.Now()
	}
	if !job.State.Ended() && n.reason != "" && n.reason != n.toldReason && time.Since(n.reasonSince) >= reasonDelay {
		n.toldReason = n.reason
		n.term.Say("%s", Headline(job))
	}
}

func (n *narrator) tellAttempt(name string, attempt client.Attempt, before client.TaskState, retried bool) {
	if !attempt.StartedAt.IsZero() && before != client.TaskRunning && before != client.TaskUnreachable {
		text := fmt.Sprintf("%s started on %s", name, attempt.Host)
		if len(attempt.GPUs) > 0 {
			text += " with " + strings.Join(gpuNames(attempt), ", ")
		}
		if attempt.Report != nil {
			text += "; it sees " + Seen(attempt.Report)
		}
		if ports := listening(attempt); ports != "" {
			text += "; ports: " + cmdutil.Printable(ports)
		}
		n.term.Say("%s", text)
	}
	if attempt.State == client.TaskLost || attempt.State == client.TaskFailed && retried {
		n.term.Say("%s, attempt %d, ended %s: %s", name, attempt.Number, attempt.State, attempt.Reason)
	}
}

// AwaitOperation returns the operation once it is done, and shows each state of it to onProgress.
func AwaitOperation(ctx context.Context, c *client.Client, op client.Operation, onProgress func(client.Operation)) (_ client.Operation, err error) {
	for onProgress(op); !op.Done; onProgress(op) {
		select {
		case <-ctx.Done():
		case <-time.After(PollEvery):
			op, err = c.Operation(ctx, op.ID)
		}
		if ctx.Err() != nil {
			return op, cmdutil.ErrInterrupted
		} else if err != nil {
			return op, cmdutil.FromServer(err)
		}
	}
	return op, nil
}
