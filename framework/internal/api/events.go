package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/feed"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

const (
	eventsRoute = "/v1/events"
	// maxReaders is for each user, so that none can take all of the server's connections.
	maxReaders = 1024
)

// onlyReads reports whether a request changes nothing. Events may be asked for in a body, since proxies refuse a URL with thousands of ids.
func onlyReads(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead || r.Pattern == eventsRoute
}

func (s *Server) getEvents(w http.ResponseWriter, r *http.Request) (err error) {
	query := r.URL.Query()
	request := client.EventRequest{Operation: query.Get("operation")}
	for _, name := range query["job"] {
		id, run, _ := strings.Cut(name, "@")
		request.Jobs = append(request.Jobs, client.JobRef{ID: id, Run: run})
	}
	for _, topic := range query["topic"] {
		request.Topics = append(request.Topics, client.Topic(topic))
	}
	if request.Experiment, err = readExperiment(r); err != nil {
		return err
	}
	return s.sendEvents(w, r, request)
}

// readExperiment returns nil if the query names none.
func readExperiment(r *http.Request) (*int, error) {
	query := r.URL.Query()
	if !query.Has("experiment") {
		return nil, nil
	}
	index, err := strconv.Atoi(query.Get("experiment"))
	if err != nil {
		return nil, failure(http.StatusBadRequest, "experiment is %.40q; give its index, such as 3", query.Get("experiment"))
	}
	return &index, nil
}

func (s *Server) postEvents(w http.ResponseWriter, r *http.Request) error {
	body, err := readJSON(r)
	if err != nil {
		return err
	}
	if len(body) > spec.MaxFileSize {
		return failure(http.StatusRequestEntityTooLarge, "the list of jobs is over %d MiB; leave it out, to follow all jobs", spec.MaxFileSize>>20)
	}
	var request client.EventRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return failure(http.StatusBadRequest, `%v; send what to follow, such as {"jobs": [{"id": "/a"}], "topics": ["jobs", "logs"]}`, err)
	}
	return s.sendEvents(w, r, request)
}

func (s *Server) sendEvents(w http.ResponseWriter, r *http.Request, request client.EventRequest) error {
	cursor := r.Header.Get("Last-Event-ID")
	f, err := feed.New(s.Control, s.Files, sender(r), request, cursor != "")
	if err != nil {
		return err
	}
	defer s.readers.add(sender(r).User, -1)
	if s.readers.add(sender(r).User, 1) > maxReaders {
		return failure(http.StatusTooManyRequests, "%d of your clients already follow events, which is the most; one can follow many jobs", maxReaders)
	}
	BeginEvents(w)
	_ = f.Run(r.Context(), cursor, eventWriter{w, r}) // whatever has ended it, the client comes back, and is then told
	return nil
}

// readers counts each user's streams.
type readers struct {
	mu     sync.Mutex
	byUser map[string]int
}

func (c *readers) add(user string, n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byUser == nil {
		c.byUser = map[string]int{}
	}
	c.byUser[user] += n
	return c.byUser[user]
}

// BeginEvents sets the headers of a stream of server-sent events.
func BeginEvents(w http.ResponseWriter) {
	w.Header().Set("Content-Type", client.EventsType+"; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
}

// eventWriter is a feed.Sink. The server's listener drops a client that stops reading.
type eventWriter struct {
	w http.ResponseWriter
	r *http.Request
}

func (e eventWriter) Send(kind client.EventKind, data any) error {
	text, err := json.Marshal(data)
	if err == nil {
		_, err = fmt.Fprintf(e.w, "event: %s\ndata: %s\n\n", kind, text)
	}
	return err
}

func (e eventWriter) Bookmark(cursor string) error {
	if _, err := fmt.Fprintf(e.w, "event: %s\nid: %s\ndata: {}\n\n", client.BookmarkEvent, cursor); err != nil {
		return err
	}
	return http.NewResponseController(e.w).Flush()
}

func (e eventWriter) AwaitRoom() error { return stall.TakeTurn(e.r, stall.Listing) }
