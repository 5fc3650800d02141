package api

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/client"
)

func (s *Server) getLog(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	stream := cmp.Or(query.Get("stream"), string(client.Stdout))
	if !slices.Contains(client.Streams, client.Stream(stream)) {
		return failure(http.StatusBadRequest, "stream is %q; give stdout or stderr, or either with .timed after it", stream)
	}
	offset, offsetErr := strconv.ParseUint(cmp.Or(query.Get("offset"), "0"), 10, 62)
	tail, tailErr := strconv.ParseUint(cmp.Or(query.Get("tail"), "0"), 10, 31)
	if offsetErr != nil || tailErr != nil {
		return failure(http.StatusBadRequest, "offset and tail must be whole numbers, 0 or more")
	}

	sandbox, err := s.Control.Sandbox(r.PathValue("task"))
	if err != nil {
		return err
	}

	var data []byte
	next := int64(offset)
	if query.Has("tail") {
		next, err = s.Logs.TailOffset(r.Context(), sandbox, stream, int(tail))
	}
	if err == nil {
		data, next, err = s.Logs.ReadLog(r.Context(), sandbox, stream, next, client.MaxLogChunk)
	}
	if run := s.Control.Records.RunOfTask(sandbox.ExecutorID); err != nil && run != nil && s.Control.ResultsOf(run).Removed() {
		return failure(http.StatusGone, "the agent does not give the %s of task %s, and %s", stream, sandbox.ExecutorID, s.Control.ResultsOf(run).Removal())
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return failure(http.StatusNotFound, "the agent has no %s of task %s: it has not started, or its sandbox has been removed",
			stream, sandbox.ExecutorID)
	case err != nil:
		return failure(http.StatusBadGateway, "%v", err)
	}
	w.Header().Set(client.NextOffsetHeader, strconv.FormatInt(next, 10))
	writeText(w, "text/plain; charset=utf-8", data)
	return nil
}

// writeText states the length, since neither a client nor a proxy that speaks HTTP/1.0 could otherwise tell that text was cut short.
func writeText(w http.ResponseWriter, contentType string, text []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	_, _ = w.Write(text) // fails only if the client has gone
}
