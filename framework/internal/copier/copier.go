// Package copier keeps the server's output folders in step with the sandboxes of tasks whose agents do not see them.
// It copies a snapshot whenever a running task tells of changes, and the rest after its end. It also gives a new attempt its files.
//
// A task has one copy under way at most, and no new attempt before the last one's is over. So a late attempt can replace nothing.
package copier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/transfer"
	"github.com/tfmesos/tfmesos/framework/internal/view"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	// An agent is asked again after a pause that doubles from minPause to maxPause.
	minPause, maxPause = 100 * time.Millisecond, 5 * time.Second
	// So many requests go to agents at once: for one task, and in all.
	requestsOfTask, allRequests = 6, 64
)

// Cluster reaches sandboxes and executors. An error that concerns one file wraps fs.ErrNotExist or fs.ErrInvalid.
type Cluster interface {
	Download(ctx context.Context, sandbox msg.Sandbox, name string) (io.ReadCloser, error)
	Files(msg.Sandbox) transfer.Sandbox
	Send([]msg.Call)
}

// Config connects a Copier to the rest of the server.
type Config struct {
	Cluster Cluster
	Records *view.Records
	// Sandbox locates an attempt's files.
	Sandbox func(attemptID string) (msg.Sandbox, error)
	// Token returns an attempt's token for Restore.
	Token func(attemptID string) string
	// Reserve refuses to let a user's results grow by so much, or else counts it until done is called.
	Reserve func(owner string, moreBytes int64) (done func(stored bool), err error)
	// Copied tells the scheduler of an attempt's last copy. Lost says what is missing, if anything is.
	Copied func(a *job.Attempt, lost string, warnings []string) error
	// Delayed tells it why a copy has failed that will be tried again, or with "", that one has succeeded since.
	Delayed func(a *job.Attempt, problem string) error
	// Patience is how long the last copy may make no progress.
	Patience time.Duration
	Log      logrus.FieldLogger
}

// Copier is safe for concurrent use.
type Copier struct {
	config   Config
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	requests chan struct{}
	folders  folderLocks

	mu      sync.Mutex
	workers map[taskKey]*worker
}

type taskKey struct {
	run string
	seq int
}

// worker makes one copy from an attempt: while it runs, or once it has ended.
type worker struct {
	attemptID string
	endedAt   time.Time
	cancel    context.CancelFunc
	done      chan struct{}
}

// New starts on the stored runs, and removes what is left of others in the output root.
func New(config Config, root string, stored []*job.Run) *Copier {
	c := &Copier{config: config, requests: make(chan struct{}, allRequests), workers: map[taskKey]*worker{}}
	c.folders.locks = map[string]*folderLock{}
	c.ctx, c.stop = context.WithCancel(context.Background())
	left, _ := os.ReadDir(filepath.Join(root, job.CopiesDir)) // it is made with the first copy
	for _, entry := range left {
		if run := config.Records.Run(entry.Name()); run != nil && run.Result != nil { // another scheduler may use the same root
			_ = os.RemoveAll(workDirOf(run)) // the next start tries again
		}
	}
	var changes msg.Changes
	for _, run := range stored {
		for _, task := range run.Tasks {
			if task.Copying() {
				changes.Tasks = append(changes.Tasks, msg.TaskOf{Run: run, Task: task})
			}
		}
	}
	c.Follow(changes)
	return c
}

// Close stops all copies, which the next Copier takes up.
func (c *Copier) Close() error {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.running.Wait()
	return nil
}

// Follow takes the changes of a commit, which Records must have already.
func (c *Copier) Follow(changes msg.Changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return
	}
	for _, changed := range changes.Tasks {
		if !changed.Run.CopyOutputs {
			continue
		}
		if run := c.config.Records.Run(changed.Run.ID); run != nil {
			c.follow(run, run.Tasks[changed.Task.Seq])
		}
	}
	for _, run := range changes.Runs {
		if run.CopyOutputs && run.Result != nil && slices.ContainsFunc(run.Tasks, func(task *job.Task) bool { return task.Launches > 0 }) {
			dir := workDirOf(run)
			c.running.Go(func() {
				_ = os.RemoveAll(dir)            // the next start tries again
				_ = os.Remove(filepath.Dir(dir)) // unless another run uses it
			})
		}
	}
}

// Changed copies a snapshot from a running attempt, unless a copy is under way. Its executor says so again until one is stored.
func (c *Copier) Changed(attemptID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	run := c.config.Records.RunOfTask(attemptID)
	if run == nil || !run.CopyOutputs || c.ctx.Err() != nil {
		return
	}
	if task := run.TaskOf(attemptID); task.Last().ID == attemptID && !task.Last().State.Ended() && c.workers[taskKey{run.ID, task.Seq}] == nil {
		c.start(run, task)
	}
}

func (c *Copier) follow(run *job.Run, task *job.Task) {
	a := task.Last()
	if w := c.workers[taskKey{run.ID, task.Seq}]; w != nil && a != nil && w.attemptID == a.ID && w.endedAt.Equal(a.EndedAt) {
		return
	} else if w != nil {
		w.cancel()
	}
	if task.Copying() {
		c.start(run, task)
	}
}

// start copies from a task's last attempt, once any worker before has stopped.
func (c *Copier) start(run *job.Run, task *job.Task) {
	key, a := taskKey{run.ID, task.Seq}, task.Last()
	before := c.workers[key]
	ctx, cancel := context.WithCancel(c.ctx)
	w := &worker{a.ID, a.EndedAt, cancel, make(chan struct{})}
	c.workers[key] = w
	c.running.Go(func() {
		if before != nil {
			<-before.done
		}
		if t := c.newTask(run, task, a); a.Copying {
			t.copyLast(ctx)
		} else {
			t.copyWhileRunning(ctx)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		cancel()
		if close(w.done); c.workers[key] == w {
			delete(c.workers, key)
		}
	})
}

// task is one attempt's part in its run's output folder.
type task struct {
	*Copier
	run     *job.Run
	task    *job.Task
	attempt *job.Attempt
	// dir has the task's ledger, and the files on their way in.
	dir string
	// prevails is as in job.Run.
	prevails bool
	// progressAt is when a download last got further than any before.
	progressAt atomicTime
	located    struct {
		sync.Mutex
		sandbox msg.Sandbox
		at      time.Time
	}
}

func (c *Copier) newTask(run *job.Run, of *job.Task, a *job.Attempt) *task {
	return &task{Copier: c, run: run, task: of, attempt: a, dir: filepath.Join(workDirOf(run), fmt.Sprint(of.Seq)), prevails: run.Prevails(of)}
}

// workDirOf is on the file system of the run's output folder.
func workDirOf(run *job.Run) string {
	return filepath.Join(filepath.Dir(run.SubmissionDir()), job.CopiesDir, run.ID)
}

func (t *task) copyWhileRunning(ctx context.Context) {
	ask := msg.AskSnapshot{TaskRef: msg.TaskRef{TaskID: t.attempt.ID, AgentID: t.attempt.AgentID}, Take: time.Now().UnixNano()}
	switch err := t.copySnapshot(ctx, ask); {
	case err == nil && (t.attempt.CopyProblem == "" || t.config.Delayed(t.attempt, "") == nil):
		t.config.Cluster.Send([]msg.Call{msg.AskSnapshot{TaskRef: ask.TaskRef, Stored: ask.Take}})
	case err != nil && ctx.Err() == nil && err.Error() != t.attempt.CopyProblem:
		t.config.Log.Warnf("job %s: cannot copy the outputs of %s from %s while it runs: %v", t.run.Spec.ID, t.task.Name(), t.attempt.Host, err)
		_ = t.config.Delayed(t.attempt, err.Error()) // the next failure tries again
	}
}

func (t *task) copySnapshot(ctx context.Context, ask msg.AskSnapshot) error {
	from := pb.SnapshotDir(ask.Take)
	index, err := (*pb.Index)(nil), fs.ErrNotExist
	for pause := minPause; errors.Is(err, fs.ErrNotExist); pause = min(2*pause, maxPause) {
		if t.config.Cluster.Send([]msg.Call{ask}); !wait.Sleep(ctx, pause) {
			return ctx.Err()
		}
		index, err = t.readIndex(ctx, from)
	}
	if err != nil {
		return err
	} else if index.Problem != "" {
		return errors.New(index.Problem)
	}
	p, err := t.begin(index, from, false)
	if err != nil {
		return err
	}
	defer p.discard()
	if err := p.download(ctx); err != nil {
		return err
	} else if len(p.unread) > 0 { // the others may not go with the copy before
		return p.firstUnread()
	}
	return p.publish()
}
