package transport

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
)

const (
	schedulerPath  = "/api/v1/scheduler"
	streamIDHeader = "Mesos-Stream-Id"
)

// ErrRedirected says that the master named another as the leader, which is now the Stream's Master.
var ErrRedirected = errors.New("redirected to the leader")

// Stream reads a subscription's events, and sends its calls.
type Stream struct {
	Client *Client
	// Master is a base URL. Every call carries FrameworkID.
	Master, FrameworkID string

	id     string
	events *bufio.Reader
}

// Open sends SUBSCRIBE. The stream ends with ctx.
func (s *Stream) Open(ctx context.Context, info *mesos.FrameworkInfo) error {
	res, err := s.Client.post(ctx, s.Master+schedulerPath, "", calls.Subscribe(info)) //nolint:bodyclose // it ends with ctx
	switch code := StatusCode(err); {
	case err == nil:
		s.Client.subscribed.Store(true)
		s.events, s.id = bufio.NewReaderSize(res.Body, 16<<10), res.Header.Get(streamIDHeader)
	case code == http.StatusTemporaryRedirect:
		return s.redirect(res)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return PermanentError{err}
	case code == http.StatusBadRequest:
		return PermanentError{fmt.Errorf("%w; check that this is the address of a master, not of an agent", err)}
	}
	return err
}

// redirect takes the leader that an answer names as the Master. Mesos's Location has no scheme.
func (s *Stream) redirect(res *http.Response) error {
	to, err := res.Location()
	if err != nil {
		return fmt.Errorf("redirected to %q: %w", res.Header.Get("Location"), err)
	}
	if res.Request.URL.Scheme == "https" && to.Scheme != "https" {
		return fmt.Errorf("redirected to %q, which is without TLS", to)
	}
	s.Master = to.Scheme + "://" + to.Host + strings.TrimSuffix(to.Path, schedulerPath)
	return ErrRedirected
}

// Next returns the next event of the RecordIO stream, still encoded. mesos-go's reader
// stops at 4 MiB, and if given a higher limit keeps a buffer of half that size.
func (s *Stream) Next() ([]byte, error) {
	line, err := s.events.ReadSlice('\n')
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	size, err := strconv.ParseUint(string(bytes.TrimSpace(line)), 10, 63)
	if err != nil {
		return nil, errors.New("the answer is not an event stream")
	}
	return readMessage(s.events, int64(size))
}

// Send sends the calls in order, and stops at the first that fails.
func (s *Stream) Send(ctx context.Context, batch ...*api.Call) error {
	for len(batch) >= pipelineFrom {
		answered, err := s.pipeline(ctx, batch)
		if err != nil {
			return err
		}
		batch = batch[answered:]
	}
	for _, call := range batch {
		res, err := s.Client.post(ctx, s.Master+schedulerPath, s.id, call.With(calls.Framework(s.FrameworkID)))
		if err != nil {
			return fmt.Errorf("%s failed: %w", call.Type, err)
		}
		res.Body.Close()
	}
	return nil
}

// Every status needs a call, and calls must keep their order. Waiting for each
// answer would bound the scheduler by the round trip, so a backlog is written in
// one go, as Mesos's own library does. net/http's client cannot do that.

// A backlog of pipelineFrom calls is worth a connection of its own.
const pipelineFrom = 16

// pipeline sends the calls on a new connection, and returns how many were answered.
// That is fewer than all, with no error, if a proxy has said that it will read no more.
func (s *Stream) pipeline(ctx context.Context, batch []*api.Call) (answered int, err error) {
	request, err := s.Client.newRequest(ctx, s.Master+schedulerPath, s.id, nil)
	if err != nil {
		return 0, err
	}
	var head bytes.Buffer
	fmt.Fprintf(&head, "POST %s HTTP/1.1\r\nHost: %s\r\n", request.URL.RequestURI(), request.Host)
	_ = request.Header.Write(&head) // writes to a buffer never fail

	conn, err := s.Client.dial(ctx, request)
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// A failed write shows as a missing answer. The write ends with the connection.
	var writing sync.WaitGroup
	defer writing.Wait()
	defer conn.Close()
	writing.Go(func() {
		requests := bufio.NewWriterSize(conn, 64<<10)
		for _, call := range batch {
			size := call.With(calls.Framework(s.FrameworkID)).Size()
			_, _ = requests.Write(head.Bytes())
			fmt.Fprintf(requests, "Content-Length: %d\r\n\r\n", size)
			body := slices.Grow(requests.AvailableBuffer(), size)[:size]
			if _, err := call.MarshalTo(body); err != nil {
				conn.Close()
			}
			_, _ = requests.Write(body)
		}
		_ = requests.Flush()
	})

	answers := bufio.NewReader(conn)
	for closing := false; answered < len(batch) && !closing; answered++ {
		if closing, err = readAnswer(conn, answers); err != nil {
			return answered, fmt.Errorf("%s failed: %w", batch[answered].Type, s.Client.explainAccess(request.URL.String(), err))
		}
	}
	return answered, nil
}

func (c *Client) dial(ctx context.Context, request *http.Request) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: DialTimeout}
	address := net.JoinHostPort(request.URL.Hostname(), cmp.Or(request.URL.Port(), request.URL.Scheme))
	if request.URL.Scheme == "https" {
		return (&tls.Dialer{NetDialer: dialer, Config: c.access.Load().tls}).DialContext(ctx, "tcp", address)
	}
	return dialer.DialContext(ctx, "tcp", address)
}

func readAnswer(conn net.Conn, answers *bufio.Reader) (closing bool, err error) {
	if answers.Buffered() == 0 {
		if err := conn.SetReadDeadline(time.Now().Add(CallTimeout)); err != nil {
			return false, err
		}
	}
	res, err := http.ReadResponse(answers, nil)
	if err != nil {
		return false, err
	}
	if err := checkAnswer(res); err != nil {
		return false, err
	}
	defer res.Body.Close()
	_, err = io.Copy(io.Discard, res.Body)
	return res.Close, err
}
