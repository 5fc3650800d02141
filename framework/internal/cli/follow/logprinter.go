package follow

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
)

// jobsAtOnce is how many jobs' logs are read at the same time.
const jobsAtOnce = 4

// LogPrinter copies tasks' logs to the terminal, each byte once.
type LogPrinter struct {
	printer *Printer
	client  *client.Client
	// Wanted selects the attempts to show; nil means all.
	Wanted func(client.Task, client.Attempt) bool
	// OneTask says that Wanted selects a single task, whose lines need no prefix.
	OneTask bool
	// Tail, unless negative, is the number of lines to start with.
	Tail int
	// Timestamps asks for the time at which each line was written.
	Timestamps bool
	// Keep asks for a copy in the run's output folder.
	Keep bool

	manyJobs bool
	cursors  map[cursorKey]*cursor
	skipped  map[string]bool // by attempt id
	// due has, by job id, the logs that have something to show. Live has those of services' attempts that had not ended when they were last listed.
	due, live map[string][]*cursor
	// logsOnly is set if the logs are all that the command shows, and caughtUp once it has shown what was there at first.
	logsOnly, caughtUp bool
	// missed is set when some log could not be read.
	missed atomic.Bool
}

// NewLogPrinter returns a printer of all that the jobs' tasks write.
func (p *Printer) NewLogPrinter(c *client.Client, jobs []client.Job) *LogPrinter {
	return &LogPrinter{
		printer: p, client: c, Tail: -1, manyJobs: len(jobs) > 1,
		cursors: map[cursorKey]*cursor{}, skipped: map[string]bool{}, due: map[string][]*cursor{}, live: map[string][]*cursor{},
	}
}

// skip leaves an attempt's logs out. It does nothing for a nil printer.
func (p *LogPrinter) skip(attemptID string) {
	if p != nil {
		p.skipped[attemptID] = true
	}
}

// Show prints the jobs' logs so far. If a log could not be read, it exits as out of reach.
func (p *LogPrinter) Show(ctx context.Context, jobs ...client.Job) (err error) {
	p.logsOnly = true
	for i := 0; i < len(jobs) && err == nil; i++ { // each in its turn, so that a pipeline's steps come in order
		p.caughtUp = false
		p.note(jobs[i], jobs[i].Tasks)
		err = cmdutil.FromServer(p.print(ctx))
		p.flush()
	}
	return p.conclude(jobs[0], err)
}

// Follow is Show until the jobs' end. With replacements, it goes on when a service is restarted or updated.
// Experiment is as in Follower.
func (p *LogPrinter) Follow(ctx context.Context, before []client.Job, experiment *int, replacements bool) error {
	p.logsOnly = true
	jobs := slices.Clone(before)
	_, err := (&Follower{Printer: p.printer, Client: p.client, Logs: p, Experiment: experiment, Replacements: replacements}).FollowOrDetach(ctx, jobs)
	for i, job := range jobs {
		if err == nil && job.Service != nil && !before[i].State.Ended() && job.State.Ended() { // which nobody expects of a service
			p.printer.Say("%s", Headline(job))
		}
	}
	return p.conclude(jobs[0], err)
}

func (p *LogPrinter) conclude(job client.Job, err error) error {
	switch {
	case err != nil:
		return err
	case p.printer.OutputError() != nil:
		return p.printer.OutputError()
	case p.missed.Load():
		return cmdutil.ExitError{Code: cmdutil.ExitUnreachable}
	case len(p.cursors) == 0:
		p.printer.Say("no logs to show: %s", Headline(job))
	}
	return nil
}

// note takes a job, and those of its tasks that have changed. A log is due at first, when it has grown, and at its task's end.
func (p *LogPrinter) note(job client.Job, tasks []client.Task) {
	if job.Service != nil {
		p.noteGone(job)
	}
	for _, task := range tasks {
		for _, attempt := range Launched(task) {
			// A staging task writes only as it installs an upload's requirements, and of an unreachable one there is only what the server has saved.
			quiet := attempt.State == client.TaskStaging && job.Upload == "" || attempt.State == client.TaskUnreachable && (p.caughtUp || !p.logsOnly)
			if quiet || p.skipped[attempt.ID] || p.Wanted != nil && !p.Wanted(task, attempt) {
				continue
			}
			for _, stream := range []client.Stream{client.Stdout, client.Stderr} {
				c := p.cursor(job, task, attempt, stream)
				if c.attempt, c.gone = attempt, false; !p.caughtUp || attempt.State.Ended() {
					p.makeDue(c)
				}
				if job.Service != nil && !attempt.State.Ended() {
					p.live[job.ID] = append(p.live[job.ID], c)
				}
			}
		}
	}
}

// noteGone is for a service, which lists an instance no more once it has been scaled away or replaced. Its last lines are still to be read.
func (p *LogPrinter) noteGone(job client.Job) {
	listed := map[string]bool{}
	for _, task := range job.Tasks {
		for _, attempt := range Launched(task) {
			listed[attempt.ID] = true
		}
	}
	for _, c := range p.live[job.ID] {
		if c.gone = !listed[c.attemptID]; c.gone {
			p.makeDue(c)
		}
	}
	delete(p.live, job.ID)
}

func (p *LogPrinter) noteGrowth(log client.LogSize) {
	if c := p.cursors[cursorKey{log.Task, log.Stream}]; c != nil && (c.timed || c.offset < log.Size) {
		p.makeDue(c)
	}
}

func (p *LogPrinter) makeDue(c *cursor) {
	if !c.due && !c.done {
		c.due, p.due[c.job] = true, append(p.due[c.job], c)
	}
}

// print shows what is new in the logs that are due. It fails only if the server does, or if logs are all that is asked for and cannot be written.
func (p *LogPrinter) print(ctx context.Context) error {
	var jobs errgroup.Group
	jobs.SetLimit(jobsAtOnce)
	for _, cursors := range p.due {
		jobs.Go(func() (err error) {
			for i := 0; i < len(cursors) && err == nil; i++ {
				err = p.advance(ctx, cursors[i])
			}
			return err
		})
	}
	if err := jobs.Wait(); err != nil {
		return err
	}
	clear(p.due)
	p.caughtUp = true
	return nil
}

func (p *LogPrinter) cursor(job client.Job, task client.Task, attempt client.Attempt, stream client.Stream) *cursor {
	key := cursorKey{attempt.ID, stream}
	if c := p.cursors[key]; c != nil {
		if !c.done && (c.prefix == "" || task.Outdated) { // a service may have been scaled up, or replaced
			c.prefix = p.prefix(job, task)
		}
		return c
	}
	c := &cursor{cursorKey: key, job: job.ID, timed: p.Timestamps, out: p.printer.Out, prefix: p.prefix(job, task), tail: p.Tail}
	if p.logsOnly && p.caughtUp {
		c.tail = -1 // all of it is new
		if stream == client.Stdout && (job.Service != nil || attempt.Number > 1) {
			p.printer.Say("following the new task of %s %s, %s", job.ID, TaskName(task), attempt.ID)
		}
	}
	if stream == client.Stderr || p.printer.JSON() {
		c.out = p.printer.Err
	}
	if p.printer.Muted != nil && p.printer.Muted(task) {
		c.out = io.Discard
	}
	if p.Keep {
		c.outputDir, c.copyTo = job.OutputDir, kept.LogName(task.Experiment, task.Role, task.Index, attempt.Number, stream)
	}
	p.cursors[key] = c
	return c
}

// advance shows what is new in one log, if it is still due.
func (p *LogPrinter) advance(ctx context.Context, c *cursor) error {
	for c.due {
		data, next, err := p.read(ctx, c)
		// A token that is refused for this log would be refused for the others.
		if status := cmdutil.StatusOf(err); serverAway(err) || status == http.StatusUnauthorized || status == http.StatusForbidden {
			return err
		}
		if err != nil {
			c.due = false
			p.miss(c, err)
			break
		}
		if c.untimed && len(data) > 0 {
			c.untimed = false
			p.printer.Say("note: no times were recorded for the %s of %s, so it is shown without", c.stream, c.attemptID)
		}
		// An answer that is not full has reached the end, however fast the task writes on.
		c.offset, c.begun, c.due = next, true, len(data) >= client.MaxLogChunk/2
		c.write(data)
		if err := c.save(data); err != nil {
			p.printer.Say("warning: cannot keep a copy of the log: %v", err)
			c.copyTo = ""
		}
		if err := p.printer.OutputError(); err != nil && p.logsOnly {
			return err
		}
	}
	if ended := c.attempt.State.Ended(); ended || c.gone {
		c.done = ended
		c.flush()
	}
	return nil
}

func (p *LogPrinter) read(ctx context.Context, c *cursor) (data []byte, next int64, err error) {
	stream := c.stream
	if c.timed {
		stream = map[client.Stream]client.Stream{client.Stdout: client.StdoutTimed, client.Stderr: client.StderrTimed}[stream]
	}
	if !c.begun && c.tail >= 0 {
		data, next, err = p.client.LogTail(ctx, c.attemptID, stream, c.tail)
	} else {
		data, next, err = p.client.Log(ctx, c.attemptID, stream, c.offset)
	}
	if c.timed && !c.begun && c.attempt.State != client.TaskStaging && cmdutil.StatusOf(err) == http.StatusNotFound { // as when its executor never started
		c.timed, c.untimed = false, true
		return p.read(ctx, c)
	}
	return data, next, err
}

// miss tells the user once that a log cannot be read, unless the task never got as far as having one.
func (p *LogPrinter) miss(c *cursor, err error) {
	if c.warned || c.attempt.State == client.TaskStaging || c.attempt.StartedAt.IsZero() && cmdutil.StatusOf(err) == http.StatusNotFound {
		return
	}
	c.warned = true
	p.printer.Say("warning: %v", err)
	p.missed.Store(true)
}

// flush ends the unfinished lines of logs that are still growing.
func (p *LogPrinter) flush() {
	for _, c := range p.cursors {
		c.flush()
	}
}

// prefix names only as much as tells a task from the others.
func (p *LogPrinter) prefix(job client.Job, task client.Task) string {
	var parts []string
	if p.manyJobs {
		parts = append(parts, job.ID)
	}
	if task.Experiment != nil {
		parts = append(parts, fmt.Sprint("#", *task.Experiment))
	}
	several := len(job.Tasks) > max(len(job.Experiments), 1)
	if job.Service != nil { // one instance and its replacement count as one
		several = job.Service.Instances > 1 || task.Index > 0
	}
	switch {
	case several && task.Outdated:
		parts = append(parts, TaskName(task))
	case several || task.Address != "":
		parts = append(parts, MemberName(task))
	}
	if len(parts) == 0 || p.OneTask {
		return ""
	}
	return "[" + cmdutil.Printable(strings.Join(parts, " ")) + "] "
}
