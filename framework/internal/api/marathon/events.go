package marathon

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

const (
	// Each user has places of their own, so that none can take another's.
	maxListeners      = 32
	maxAdminListeners = 256
	// backlog is how many events a listener may fall behind. It is then cut off, so that it cannot miss an event without knowing.
	backlog = 1 << 14
	// keepAlive spaces the comments that keep an idle stream open, and bounds each write.
	keepAlive = 15 * time.Second
)

// Events sends what happens to apps to those who listen. It is safe for concurrent use.
type Events struct {
	stopped <-chan struct{}

	mu        sync.Mutex
	listeners map[*listener]bool
	// streams counts those of each user, with the ones that were cut off and have yet to end.
	streams map[string]int

	// Only the engine's goroutine uses these.
	runs map[string]*seenRun
	// liveRuns counts those of each app.
	liveRuns    map[string]int
	deployments map[string]*seenDeployment
}

type listener struct {
	user   string
	kinds  []string // none means all
	frames chan []byte
}

// publish never blocks.
func (e *Events) publish(kind string, event fields) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var frame []byte
	for l := range e.listeners {
		if len(l.kinds) > 0 && !slices.Contains(l.kinds, kind) {
			continue
		}
		if frame == nil {
			event["eventType"], event["timestamp"] = kind, timestamp(time.Now())
			frame = fmt.Appendf(nil, "event: %s\ndata: %s\n\n", kind, encode(event))
		}
		select {
		case l.frames <- frame:
		default:
			delete(e.listeners, l)
			close(l.frames)
		}
	}
}

func (r *request) clientIP() string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // it is empty for a request made in this process
	return host
}

// posted shows the app as anyone may see it.
func (e *Events) posted(r *request, a *app) {
	e.publish("api_post_event", fields{"clientIp": r.clientIP(), "uri": r.URL.Path, "appDefinition": a.definition(auth.Identity{})})
}

func (e *Events) listen(l *listener, most int) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.streams == nil {
		e.streams = map[string]int{}
	}
	if e.streams[l.user] < most {
		e.listeners[l] = true
		e.streams[l.user]++
	}
	return e.listeners[l]
}

func (e *Events) leave(l *listener) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.listeners, l)
	e.streams[l.user]--
}

func (e *Events) stream(r *request) error {
	who, most := auth.From(r.Context()), maxListeners
	if who.Role == auth.Admin {
		most = maxAdminListeners
	}
	l := &listener{user: who.User, kinds: r.URL.Query()["event_type"], frames: make(chan []byte, backlog)}
	if !e.listen(l, most) {
		return failure(http.StatusTooManyRequests, "%d of your clients already follow the events, which is the most", most)
	}
	e.publish("event_stream_attached", fields{"remoteAddress": r.clientIP()})
	defer e.publish("event_stream_detached", fields{"remoteAddress": r.clientIP()})
	defer e.leave(l)

	api.BeginEvents(r.w)
	control, idle := http.NewResponseController(r.w), time.NewTicker(keepAlive)
	defer idle.Stop()
	_ = control.SetReadDeadline(time.Time{}) // the server's own would end the stream; not every writer has one
	comment := []byte(":\n")
	for frame, open := comment, true; open; {
		_ = control.SetWriteDeadline(time.Now().Add(2 * keepAlive)) // as above
		if _, err := r.w.Write(frame); err != nil || control.Flush() != nil {
			break
		}
		select {
		case frame, open = <-l.frames:
		case <-idle.C:
			frame = comment
		case <-r.Context().Done():
			open = false
		case <-e.stopped:
			open = false
		}
	}
	return nil
}
