package api

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/curves"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/view"
	"github.com/tfmesos/tfmesos/proto/tunnel"
)

const maxBoardJobs = 100

func (s *Server) refreshBoard(r *http.Request) (none client.Board, _ error) {
	body, err := readJSON(r)
	if err != nil {
		return none, err
	}
	var request client.BoardRequest
	if json.Unmarshal(body, &request) != nil || len(request.Jobs) == 0 || len(request.Jobs) > maxBoardJobs {
		return none, failure(http.StatusBadRequest, `send from 1 to %d jobs, such as {"jobs": [{"id": "/a"}, {"id": "/b", "run": "82f05419e31a"}]}`, maxBoardJobs)
	}
	warnOfFields(r, body, "jobs", "task")
	var jobs []*view.Job
	for _, ref := range request.Jobs {
		j, err := s.Control.Records.Job(s.Control.ResolveJob(sender(r), ref.ID, ref.Run), ref.Run)
		if err == nil {
			err = cmp.Or(s.Control.CheckResults(sender(r), j.Runs[0]), s.checkKept(j.Runs[0]))
		}
		if err != nil {
			return none, err
		}
		jobs = append(jobs, j)
	}
	if request.Task == "" {
		return curves.Count(r.Context(), s.sandboxFiles, jobs), nil
	}
	run := s.Control.Records.RunOfTask(request.Task)
	if run == nil {
		return none, failure(http.StatusNotFound, "there is no task %q; see tfmesos status", request.Task)
	}
	if err := sender(r).CheckJob(auth.Own, auth.Of(&run.Spec)); err != nil {
		return none, err
	}
	return s.feed(r.Context(), s.attempt(request.Task), jobs)
}

// feed runs a receiver in the board's task, and refreshes it.
func (s *Server) feed(ctx context.Context, attempt *job.Attempt, jobs []*view.Job) (board client.Board, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 45*time.Second)
	defer cancel()
	conn, err := s.reach(ctx, attempt)
	if err != nil {
		return board, err
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	task, err := tunnel.NewClient(conn)
	if err != nil {
		return board, failure(http.StatusBadGateway, "%v", err)
	}

	stdin, to := io.Pipe()
	from, stdout := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		var err error
		board, err = curves.Refresh(ctx, s.sandboxFiles, jobs, from, to)
		_ = to.Close()
		_, _ = io.Copy(io.Discard, from)
		sent <- err
	}()
	var stderr lastLine
	exit, err := task.Exec(ctx, tunnel.Command{Args: []string{"python3", "-I", "-S", "-c", curves.Receiver}, Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	_, _ = stdin.Close(), stdout.Close()
	if err = cmp.Or(err, <-sent); exit.GetCode() != 0 {
		return board, failure(http.StatusBadGateway, "the board's task cannot keep the event files: %s", cmp.Or(exit.Reason, stderr.text))
	} else if err != nil {
		return board, failure(http.StatusBadGateway, "cannot send the event files to the board's task: %v", err)
	}
	return board, nil
}

// lastLine keeps the end of what is written, where Python names its error.
type lastLine struct{ text string }

func (l *lastLine) Write(p []byte) (int, error) {
	if text := strings.TrimSpace(string(p)); text != "" {
		l.text = text[strings.LastIndex(text, "\n")+1:]
	}
	return len(p), nil
}
