package metrics

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
)

// Health answers probes. They need no token, so its answers name no host, job or user.
type Health struct {
	// View is the engine's.
	View func(func(*scheduler.Scheduler) error) error
	// Patience is how long the scheduler may take to answer.
	Patience time.Duration

	// Probes share a question, so that they cannot pile up behind a scheduler that is stuck.
	asking singleflight.Group
}

// Live succeeds while the scheduler's goroutine answers, with or without Mesos: a restart would not bring Mesos back.
func (h *Health) Live(w http.ResponseWriter, _ *http.Request) {
	stuck, _ := h.ask()
	reply(w, stuck)
}

// Ready succeeds while the scheduler can also launch tasks.
func (h *Health) Ready(w http.ResponseWriter, _ *http.Request) {
	stuck, unready := h.ask()
	reply(w, cmp.Or(stuck, unready))
}

func (h *Health) ask() (stuck, unready string) {
	answer := h.asking.DoChan("", func() (any, error) {
		why := ""
		err := h.View(func(sched *scheduler.Scheduler) error {
			if _, offline := sched.Connection(); offline != "" {
				why = "not connected to a Mesos master"
			} else if !sched.Surveyed() {
				why = "the agents are not known yet"
			}
			return nil
		})
		return why, err
	})
	select {
	case result := <-answer:
		if result.Err != nil {
			return result.Err.Error(), ""
		}
		return "", result.Val.(string)
	case <-time.After(h.Patience):
		return fmt.Sprintf("the scheduler has not answered for %s", h.Patience), ""
	}
}

func reply(w http.ResponseWriter, problem string) {
	w.Header().Set("Cache-Control", "no-store")
	if problem != "" {
		http.Error(w, problem, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
