package stall

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pipes is a listener whose connections have no buffer, and follow the test's clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if c, open := <-p; open {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return &net.TCPAddr{} }

type site struct {
	*Listener
	t     *testing.T
	pipes pipes
	// ended gets the error with which each handler has ended.
	ended chan error
}

const large = 1 << 20

func serve(t *testing.T, most int) *site {
	s := &site{t: t, pipes: make(pipes, 100), ended: make(chan error, 100)}
	s.Listener = limitTo(s.pipes, most)
	server := NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		switch r.URL.Path {
		case "/large":
			_, err = w.Write(make([]byte, large))
		case "/read":
			_, err = io.Copy(io.Discard, r.Body)
		case "/wait":
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = r.Body.Read(make([]byte, 1))
			time.Sleep(time.Hour)
			err = r.Context().Err()
		}
		s.ended <- err
	}))
	go server.Serve(s) //nolint:errcheck // it ends with Close
	t.Cleanup(func() {
		_ = server.Close()
		time.Sleep(time.Minute) // net/http lingers before it closes
	})
	return s
}

func (s *site) dial() net.Conn {
	near, far := net.Pipe()
	s.pipes <- far
	s.t.Cleanup(func() { near.Close() })
	return near
}

func (s *site) request(path string, length int) net.Conn {
	c := s.dial()
	_, err := fmt.Fprintf(c, "POST %s HTTP/1.1\r\nHost: h\r\nContent-Length: %d\r\n\r\n", path, length)
	require.NoError(s.t, err)
	return c
}

func TestAClientThatReadsNothingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start, before := serve(t, 100), time.Now(), Dropped()
		s.request("/large", 0)
		require.Error(t, <-s.ended)
		assert.Equal(t, Timeout, time.Since(start))
		assert.Equal(t, before+1, Dropped())
	})
}

func TestManyThatReadNothingAreDroppedSooner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, 100)
		for range 40 {
			s.request("/large", 0)
			time.Sleep(time.Millisecond)
		}
		time.Sleep(crowdedTimeout)
		synctest.Wait()
		assert.Len(t, s.ended, 40-maxStalled)
		time.Sleep(Timeout)
		assert.Len(t, s.ended, 40)
	})
}

func TestASlowReaderAndASlowSenderTakeAsLongAsTheyNeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, 100)
		for c := s.request("/large", 0); len(s.ended) == 0; time.Sleep(Timeout - 2*step) {
			_, err := c.Read(make([]byte, large/20))
			require.NoError(t, err)
		}
		require.NoError(t, <-s.ended)

		c := s.request("/read", large)
		for range large / bodyPiece {
			time.Sleep(Timeout - step)
			_, err := c.Write(make([]byte, bodyPiece))
			require.NoError(t, err)
		}
		require.NoError(t, <-s.ended)
	})
}

func TestARequestMayWaitLongerThanTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, 100)
		s.request("/wait", 0)
		_, _ = s.request("/wait", 2).Write([]byte("{}"))
		require.NoError(t, <-s.ended)
		require.NoError(t, <-s.ended)
	})
}

func TestABodyThatTricklesIsCutOffWhetherOrNotItIsWanted(t *testing.T) {
	for _, path := range []string{"/read", "/ignore"} {
		synctest.Test(t, func(t *testing.T) {
			c, start := serve(t, 100).request(path, 1000), time.Now()
			go func() {
				for err := error(nil); err == nil; _, err = c.Write([]byte("x")) {
					time.Sleep(7 * time.Second)
				}
			}()
			_, _ = io.Copy(io.Discard, c)
			assert.InDelta(t, Timeout.Seconds(), time.Since(start).Seconds(), 1, path)
		})
	}
}

func TestAtTheLimitAnIdleConnectionGivesWayAndABusyOneDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, 2)
		s.request("/wait", 0)
		idle, start := s.dial(), time.Now()
		answer, err := http.ReadResponse(bufio.NewReader(s.request("/", 0)), nil)
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
		_, err = idle.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
		assert.Less(t, time.Since(start), 2*step)
		require.NoError(t, <-s.ended)
		require.NoError(t, <-s.ended)
	})
}
