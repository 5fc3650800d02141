package follow

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/kept"
)

// maxReads bounds the reads of a live log in one poll, so that no task keeps the others waiting.
const maxReads = 16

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
	// Keep asks for a copy in the run's output folder.
	Keep bool

	manyJobs bool
	// whole asks for all that a live task has written so far, at once.
	whole   bool
	mu      sync.Mutex
	cursors map[cursorKey]*cursor
	// live has, by job id, the attempts that had not ended when they were last shown.
	live map[string][]shownAttempt
	// logsOnly is set if the logs are all that the command shows, and polled once it has shown what was there at first.
	logsOnly, polled bool
	// missed is set when some log could not be read.
	missed atomic.Bool
}

// NewLogPrinter returns a printer of all that the jobs' tasks write.
func (p *Printer) NewLogPrinter(c *client.Client, jobs []client.Job) *LogPrinter {
	return &LogPrinter{printer: p, client: c, Tail: -1, manyJobs: len(jobs) > 1, cursors: map[cursorKey]*cursor{}, live: map[string][]shownAttempt{}}
}

type shownAttempt struct {
	task    client.Task
	attempt client.Attempt
}

// Show prints the job's logs so far. If a log could not be read, it exits as out of reach.
func (p *LogPrinter) Show(ctx context.Context, job client.Job) error {
	p.whole, p.logsOnly = true, true
	err := cmdutil.FromServer(p.print(ctx, job))
	p.flush()
	return p.conclude(job, err)
}

// Follow is Show until the job's end. With replacements, it goes on when a service is restarted or updated.
func (p *LogPrinter) Follow(ctx context.Context, job client.Job, replacements bool) error {
	p.logsOnly = true
	jobs := []client.Job{job}
	_, err := (&Follower{Printer: p.printer, Client: p.client, Logs: p, Replacements: replacements}).FollowOrDetach(ctx, jobs)
	if err == nil && jobs[0].Service != nil && !job.State.Ended() && jobs[0].State.Ended() { // which nobody expects of a service
		p.printer.Say("%s", Headline(jobs[0]))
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

// print shows what is new in the job's logs. It fails only if the server does, or if logs are all that is asked for and cannot be written.
func (p *LogPrinter) print(ctx context.Context, job client.Job) error {
	var shown, live []shownAttempt
	listed := map[string]bool{}
	for _, task := range job.Tasks {
		for _, attempt := range Launched(task) {
			listed[attempt.ID] = true
			// A staging task has written nothing, and the agent of an unreachable one would not answer.
			quiet := attempt.State == client.TaskStaging || attempt.State == client.TaskUnreachable
			if quiet || p.Wanted != nil && !p.Wanted(task, attempt) {
				continue
			}
			if shown = append(shown, shownAttempt{task, attempt}); !attempt.State.Ended() {
				live = append(live, shown[len(shown)-1])
			}
		}
	}
	// A service lists an instance no more once it has been scaled away or replaced, and its last lines are still to be read.
	p.mu.Lock()
	gone := slices.DeleteFunc(slices.Clone(p.live[job.ID]), func(s shownAttempt) bool { return listed[s.attempt.ID] })
	p.mu.Unlock()

	for i, s := range append(gone, shown...) {
		for _, stream := range []client.Stream{client.Stdout, client.Stderr} {
			if err := p.advance(ctx, p.cursor(job, s.task, s.attempt, stream), s.attempt, i < len(gone)); err != nil {
				return err
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.live[job.ID], p.polled = live, true
	return nil
}

func (p *LogPrinter) cursor(job client.Job, task client.Task, attempt client.Attempt, stream client.Stream) *cursor {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := cursorKey{attempt.ID, stream}
	if c := p.cursors[key]; c != nil {
		if !c.done && (c.prefix == "" || task.Outdated) { // a service may have been scaled up, or replaced
			c.prefix = p.prefix(job, task)
		}
		return c
	}
	c := &cursor{cursorKey: key, out: p.printer.Out, prefix: p.prefix(job, task), tail: p.Tail}
	if p.logsOnly && p.polled {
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

// advance shows what is new in one log. Gone says that the job no longer lists the attempt.
func (p *LogPrinter) advance(ctx context.Context, c *cursor, attempt client.Attempt, gone bool) error {
	ended := attempt.State.Ended()
	for reads := 0; !c.done && (ended || gone || p.whole || reads < maxReads); reads++ {
		data, next, err := p.read(ctx, c)
		// A token that is refused for this log would be refused for the others.
		if status := cmdutil.StatusOf(err); serverAway(err) || status == http.StatusUnauthorized || status == http.StatusForbidden {
			return err
		}
		if err != nil {
			p.miss(c, attempt, err)
			break
		}
		// An answer that is not full has reached the end, however fast the task writes on.
		caughtUp := len(data) < client.MaxLogChunk/2
		c.offset, c.begun = next, true
		c.write(data)
		if err := c.save(data); err != nil {
			p.printer.Say("warning: cannot keep a copy of the log: %v", err)
			c.copyTo = ""
		}
		if err := p.printer.OutputError(); err != nil && p.logsOnly {
			return err
		}
		if caughtUp {
			break
		}
	}
	if (ended || gone) && !c.done {
		c.done = ended
		c.flush()
	}
	return nil
}

func (p *LogPrinter) read(ctx context.Context, c *cursor) ([]byte, int64, error) {
	if !c.begun && c.tail >= 0 {
		return p.client.LogTail(ctx, c.attemptID, c.stream, c.tail)
	}
	return p.client.Log(ctx, c.attemptID, c.stream, c.offset)
}

// miss tells the user once that a log cannot be read, unless the task never got as far as having one.
func (p *LogPrinter) miss(c *cursor, attempt client.Attempt, err error) {
	if c.warned || attempt.StartedAt.IsZero() && cmdutil.StatusOf(err) == http.StatusNotFound {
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
