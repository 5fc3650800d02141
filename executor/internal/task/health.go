package task

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/health"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
	"github.com/tfmesos/tfmesos/proto/wait"
)

// checkOutputBytes is how much of the end of a failed COMMAND check's output goes into the
// task's stderr. None goes into a reason, which every user sees.
const checkOutputBytes = 300

// watchHealth runs the launch's health checks, reports each new verdict, and ends a command that
// fails them. What the command leaves behind gets no verdict. Nothing is sent once stop has returned.
func (t *Task) watchHealth(process *run.Process, env run.Env) (stop func()) {
	var lastSaid atomic.Pointer[string]
	logOutput := func() {
		if said := lastSaid.Swap(nil); said != nil {
			t.host.Log.Print("the last COMMAND health check to fail wrote: ", *said)
		}
	}
	target := health.Target{Address: t.host.Address, Shell: func(ctx context.Context, command string) error {
		said, err := t.runCheck(ctx, process, command, env)
		if err != nil && said != "" {
			lastSaid.Store(&said)
		}
		return err
	}}
	return wait.Background(t.term, func(ctx context.Context) {
		failure := health.Watch(ctx, t.launch.HealthChecks, target, func(verdict *pb.Health) {
			if process.Exited() {
				return
			}
			report.CapHealth(verdict)
			if !verdict.Healthy {
				t.host.Log.Print(verdict.Reason)
				logOutput()
			} else if t.found.Health != nil {
				t.host.Log.Print("the health checks pass again")
			}
			t.found.Health = verdict
			status := t.status(driver.Running, &pb.Report{Health: verdict})
			status.Healthy = &verdict.Healthy
			t.progress(status)
		})
		if failure != nil && !process.Exited() {
			logOutput()
			t.end(cause.Unhealthy.Because("The task was killed because %v.", failure), t.grace())
		}
	})
}

func (t *Task) runCheck(ctx context.Context, process *run.Process, command string, env run.Env) (said string, err error) {
	output := run.NewTail(checkOutputBytes)
	masked, flush := t.masked(output)
	exit, err := process.Beside(ctx, []string{shell, "-c", command}, env, masked)
	flush()
	switch {
	case errors.Is(err, run.ErrNotFound):
		err = fmt.Errorf("it needs %s, which the image lacks; use an HTTP or TCP check", shell)
	case err == nil && exit.Code != 0:
		err = fmt.Errorf("it %s", exit)
	}
	return strings.Join(strings.Fields(output.String()), " "), err
}
