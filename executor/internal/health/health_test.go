package health

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tfmesos/tfmesos/proto"
)

// script is a COMMAND check whose probes pass (+), fail (-) or hang (?) in turn. The last result repeats.
func script(results string, change func(*pb.HealthCheck)) *pb.HealthCheck {
	check := &pb.HealthCheck{Probe: pb.HealthCheck_PROBE_COMMAND, Command: results, Interval: 10, Timeout: 3, MaxFailures: 3}
	if change != nil {
		change(check)
	}
	return check
}

func TestVerdictsAndTheirTimes(t *testing.T) {
	type check = pb.HealthCheck
	grace := func(c *check) { c.Grace = 100 }
	for name, test := range map[string]struct {
		checks []*check
		want   string
	}{
		"failures in a row end the task":    {[]*check{script("+-", nil)}, "0s healthy, 10s unhealthy, 30s killed"},
		"a pass starts the count again":     {[]*check{script("--+--+", nil)}, "0s unhealthy, 20s healthy, 30s unhealthy, 50s healthy"},
		"no limit":                          {[]*check{script("-", func(c *check) { c.MaxFailures = 0 })}, "0s unhealthy"},
		"a delay":                           {[]*check{script("+", func(c *check) { c.Delay = 15 })}, "15s healthy"},
		"a timeout is a failure":            {[]*check{script("?", nil)}, "3s unhealthy, 29s killed"},
		"grace ignores failures":            {[]*check{script("-", grace)}, "1m42.75s unhealthy, 2m2.75s killed"},
		"grace is eager and ends at a pass": {[]*check{script("--+-", grace)}, "750ms healthy, 10.75s unhealthy, 30.75s killed"},
		"every check must pass":             {[]*check{script("+", nil), script("-+", grace)}, "250ms healthy"},
		"one check that fails is enough":    {[]*check{script("+", nil), script("++-", nil)}, "0s healthy, 20s unhealthy, 40s killed"},
		"readiness holds back and passes once": {
			[]*check{script("+", nil), script("-----+-", func(c *check) { c.Readiness = true })}, "7.75s healthy",
		},
		"no checks": {nil, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			turns := map[string]int{}
			shell := func(ctx context.Context, results string) error {
				mu.Lock()
				result := results[min(turns[results], len(results)-1)]
				turns[results]++
				mu.Unlock()
				switch result {
				case '+':
					return nil
				case '?':
					<-ctx.Done()
				}
				return errors.New("no")
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			var events []string
			start := time.Now()
			note := func(what string) { events = append(events, fmt.Sprint(time.Since(start), " ", what)) }
			failure := Watch(ctx, test.checks, Target{Shell: shell}, func(verdict *pb.Health) {
				note(map[bool]string{true: "healthy", false: "unhealthy"}[verdict.Healthy])
				assert.Equal(t, verdict.Healthy, verdict.Reason == "", name)
			})
			if failure != nil {
				note("killed")
				assert.ErrorContains(t, failure, "the COMMAND health check failed 3 times in a row: ", name)
			}
			assert.Equal(t, test.want, strings.Join(events, ", "), name)
		})
	}
}

func portOf(listener net.Listener) uint32 { return uint32(listener.Addr().(*net.TCPAddr).Port) }

// rawServer answers each request with the text, and hangs up.
func rawServer(t *testing.T, answer string) uint32 {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, answer)
			_ = conn.Close()
		}
	}()
	return portOf(listener)
}

func TestProbes(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Query().Get("status"))
		if err != nil {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Location", "/?status=500")
		w.WriteHeader(status)
	})
	plain, secure := httptest.NewServer(handler), httptest.NewUnstartedServer(handler)
	defer plain.Close()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	closed := httptest.NewServer(handler)
	closed.Close()
	const informational = "HTTP/1.1 102 Processing\r\n\r\n"

	type check = pb.HealthCheck
	tcp, web, tls := pb.HealthCheck_PROBE_TCP, pb.HealthCheck_PROBE_HTTP, pb.HealthCheck_PROBE_HTTPS
	for _, test := range []struct {
		check *check
		fails string
	}{
		{&check{Probe: tcp, Port: portOf(plain.Listener)}, ""},
		{&check{Probe: tcp, Port: portOf(closed.Listener)}, "nothing listens on 127.0.0.1:"},
		{&check{Probe: tcp, Port: portOf(plain.Listener), Host: "127.0.0.2"}, "nothing listens on 127.0.0.2:"},
		{&check{Probe: web, Port: portOf(plain.Listener), Path: "/?status=200"}, ""},
		{&check{Probe: web, Port: portOf(plain.Listener), Path: "/?status=302"}, ""},
		{&check{Probe: web, Port: portOf(plain.Listener), Path: "/?status=400"}, "the answer was 400 Bad Request"},
		{&check{Probe: web, Port: portOf(plain.Listener), Path: "/?status=404", Statuses: []uint32{404}}, ""},
		{&check{Probe: web, Port: portOf(plain.Listener), Path: "/?status=200", Statuses: []uint32{204}}, "the answer was 200 OK"},
		{&check{Probe: web, Port: portOf(plain.Listener), Path: "/hang", Timeout: 0.05}, "it took longer than timeoutSeconds (0.05)"},
		{&check{Probe: tls, Port: portOf(secure.Listener), Path: "/?status=200"}, ""},
		{&check{Probe: tls, Port: portOf(secure.Listener), Path: "/?status=503"}, "503"},
		{&check{Probe: tls, Port: portOf(plain.Listener), Path: "/?status=200"}, "TLS handshake"},
		{&check{Probe: web, Port: rawServer(t, "SSH-2.0\r\n"), Path: "/"}, "no HTTP answer came"},
		{&check{Probe: web, Port: rawServer(t, informational+"HTTP/1.0 200 OK\r\n\r\nup"), Path: "/"}, ""},
		{&check{Probe: web, Port: rawServer(t, informational), Path: "/"}, "no HTTP answer came"},
		{&check{Probe: web, Port: rawServer(t, informational), Path: "/", IgnoreInformational: true}, errInconclusive.Error()},
	} {
		if test.check.Timeout == 0 {
			test.check.Timeout = 60
		}
		if err := (Target{Address: "127.0.0.1"}).probe(t.Context(), test.check); test.fails == "" {
			assert.NoError(t, err, test.check)
		} else {
			assert.ErrorContains(t, err, test.fails, test.check)
		}
	}
}

func TestAReasonShowsNoQuery(t *testing.T) {
	assert.Equal(t, "the HTTP health check of /ok on port 80", describe(&pb.HealthCheck{Probe: pb.HealthCheck_PROBE_HTTP, Path: "/ok?token=1", Port: 80}))
}
