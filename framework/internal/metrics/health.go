package metrics

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/tfmesos/tfmesos/framework/internal/control"
)

// Health answers probes. They need no token, so its answers name no host, job or user.
type Health struct {
	// Connection asks the scheduler.
	Connection func() (control.Connection, error)
	// CanKeep, if set, fails while the server refuses new work.
	CanKeep func() error
	// Patience is how long the scheduler may take to answer.
	Patience time.Duration

	// Concurrent probes share one call to the scheduler, so that they cannot pile up behind a scheduler that is stuck.
	asking singleflight.Group
}

// Live succeeds while the scheduler's goroutine answers, with or without Mesos: a restart would not bring Mesos back.
func (h *Health) Live(w http.ResponseWriter, _ *http.Request) {
	stuck, _ := h.ask()
	reply(w, stuck)
}

// Ready succeeds while the scheduler can also store jobs and launch tasks.
func (h *Health) Ready(w http.ResponseWriter, _ *http.Request) {
	stuck, unready := h.ask()
	if stuck == "" && h.refusesWork() {
		unready = "the data folder or the output root is full, gone or hung; see the server's log"
	}
	reply(w, cmp.Or(stuck, unready))
}

func (h *Health) ask() (stuck, unready string) {
	answer := h.asking.DoChan("", func() (any, error) {
		switch connection, err := h.Connection(); {
		case err != nil:
			return "", err
		case connection.Offline != "":
			return "not connected to a Mesos master", nil
		case !connection.KnowsAgents:
			return "the agents are not known yet", nil
		}
		return "", nil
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

// refusesWork does not wait long for a file system that hangs, as a shared output root may.
func (h *Health) refusesWork() bool {
	if h.CanKeep == nil {
		return false
	}
	select {
	case result := <-h.asking.DoChan("disk", func() (any, error) { return "", h.CanKeep() }):
		return result.Err != nil
	case <-time.After(h.Patience):
		return true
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
