package task

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/executor/internal/driver"
	"github.com/tfmesos/tfmesos/executor/internal/health"
	"github.com/tfmesos/tfmesos/executor/internal/report"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// checkOutputBytes is how much of the end of a failed COMMAND check's output goes into the reason.
const checkOutputBytes = 300

// watchHealth runs the launch's health checks, reports each new verdict, and ends a command that
// fails them. What the command leaves behind gets no verdict. Nothing is sent once stop has returned.
func (t *Task) watchHealth(process *run.Process, env run.Env, progress func(driver.Status)) (stop func()) {
	ctx, cancel := context.WithCancel(t.term)
	done := make(chan struct{})
	target := health.Target{Address: t.host.Address, Shell: func(ctx context.Context, command string) error {
		return t.runCheck(ctx, process, command, env)
	}}
	go func() {
		defer close(done)
		failure := health.Watch(ctx, t.launch.HealthChecks, target, func(verdict *pb.Health) {
			if process.Exited() {
				return
			}
			verdict = report.Health(verdict)
			if !verdict.Healthy {
				t.host.Log.Print(verdict.Reason)
			} else if t.health != nil {
				t.host.Log.Print("the health checks pass again")
			}
			t.health = verdict
			progress(driver.Status{State: driver.Running, Healthy: &verdict.Healthy, Data: report.Encode(&pb.Report{Health: verdict})})
		})
		if failure != nil && !process.Exited() {
			t.sendTerm(failure)
			time.AfterFunc(t.grace(), t.sendKill)
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func (t *Task) runCheck(ctx context.Context, process *run.Process, command string, env run.Env) error {
	output := run.NewTail(checkOutputBytes)
	masked, flush := t.masked(output)
	exit, err := process.Beside(ctx, []string{shell, "-c", command}, env, masked)
	flush()
	switch said := strings.Join(strings.Fields(output.String()), " "); {
	case errors.Is(err, run.ErrNotFound):
		return fmt.Errorf("it needs %s, which the image lacks; use an HTTP or TCP check", shell)
	case err != nil:
		return err
	case exit.Code == 0:
		return nil
	case said != "":
		return fmt.Errorf("it %s (%s)", exit, said)
	}
	return fmt.Errorf("it %s", exit)
}
