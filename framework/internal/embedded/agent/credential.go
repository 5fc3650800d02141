package agent

import (
	"crypto/rand"
	"errors"
	"net/http"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/libprocess"
)

var errNotItsOwn = errors.New("the message speaks for another executor")

// privatePID returns a name of the agent for one executor alone. The driver protocol has no
// credential, so without it anyone on this machine could report a task's end, or register for its secrets.
func (a *Agent) privatePID() libprocess.PID {
	return libprocess.PID{Name: "slave-" + rand.Text(), Address: a.Address}
}

// serveExecutor takes the messages that are sent to a private name.
func (a *Agent) serveExecutor(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	e := a.byPrivateName[r.PathValue("process")]
	a.mu.Unlock()
	if e != nil {
		httpapi.Trust(r)
		a.inbox(e).ServeHTTP(w, r)
	} else {
		http.NotFound(w, r)
	}
}

func (a *Agent) inbox(sender *executor) http.Handler {
	return libprocess.Handler(func(from libprocess.PID, message libprocess.Message) { a.receive(sender, from, message) })
}

// is reports whether these ids, from a message, are the executor's own.
func (e *executor) is(frameworkID, executorID string) bool {
	return e.framework.id == frameworkID && e.id() == executorID
}
