package follow

import (
	"fmt"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
)

// reasonDelay is how long a job waits before its reason is worth telling.
const reasonDelay = time.Second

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
