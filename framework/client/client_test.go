package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// anyAnswer passes for each of the API's types.
const anyAnswer = `{"jobs": [{"id": "/a", "state": "succeeded"}], "agents": [], "images": [], "id": "x"}`

// peer answers a client's requests with no network, so that a test's clock can be its own.
type peer func(http.ResponseWriter, *http.Request)

func (p peer) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	if p(reply, r); reply.Code == hangUp {
		return nil, io.ErrUnexpectedEOF
	}
	res := reply.Result()
	res.Request = r
	return res, nil
}

// hangUp is a status that stands for a connection which breaks.
const hangUp = 999

func clientOf(t *testing.T, address string, answer peer) *Client {
	c, err := New(address)
	require.NoError(t, err)
	c.HTTP.Transport = answer
	return c
}

func reply(w http.ResponseWriter, status int, body string) {
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func errOf[T any](_ T, err error) error { return err }

type change struct {
	send            func(context.Context, *Client) error
	repeated, keyed bool
}

var changes = map[string]change{
	"submit":        {func(ctx context.Context, c *Client) error { return errOf(c.Submit(ctx, "f", []byte("job"))) }, true, true},
	"retry":         {func(ctx context.Context, c *Client) error { return errOf(c.Retry(ctx, "/a")) }, true, true},
	"restart":       {func(ctx context.Context, c *Client) error { return errOf(c.Restart(ctx, "/a")) }, true, true},
	"scale":         {func(ctx context.Context, c *Client) error { return errOf(c.Scale(ctx, "/a", 2)) }, true, true},
	"drain":         {func(ctx context.Context, c *Client) error { return errOf(c.Drain(ctx, "h", true)) }, true, false},
	"undrain":       {func(ctx context.Context, c *Client) error { return errOf(c.Undrain(ctx, "h")) }, true, false},
	"disable":       {func(ctx context.Context, c *Client) error { return errOf(c.DisableGPU(ctx, "g", "")) }, true, false},
	"enable":        {func(ctx context.Context, c *Client) error { return errOf(c.EnableGPU(ctx, "g")) }, true, false},
	"pull":          {func(ctx context.Context, c *Client) error { return errOf(c.Pull(ctx, PullRequest{})) }, true, false},
	"kill of a run": {func(ctx context.Context, c *Client) error { return errOf(c.KillAll(ctx, []JobRef{{"/a", "r"}})) }, true, false},

	"kill of any run": {func(ctx context.Context, c *Client) error { return errOf(c.KillAll(ctx, []JobRef{{"/a", ""}})) }, false, false},
	"kill":            {func(ctx context.Context, c *Client) error { return errOf(c.Kill(ctx, "/a")) }, false, false},
	"release":         {func(ctx context.Context, c *Client) error { return errOf(c.ReleaseGPU(ctx, "g")) }, false, false},
	"forget":          {func(ctx context.Context, c *Client) error { return errOf(c.ForgetImage(ctx, "i")) }, false, false},
	"examine": {func(ctx context.Context, c *Client) error {
		return errOf(c.ExamineWith(ctx, "f", nil, SubmitOptions{}))
	}, false, false},
}

func TestAChangeWhoseAnswerIsLostIsRepeatedOnlyIfThatIsSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, change := range changes {
			for status, body := range map[int]string{502: "<html>", 503: "no upstream", 504: `{"error": "timeout"}`, 524: "", hangUp: ""} {
				var keys []string
				err := change.send(t.Context(), clientOf(t, "localhost", func(w http.ResponseWriter, r *http.Request) {
					if keys = append(keys, r.Header.Get(IdempotencyKeyHeader)); len(keys) == 1 {
						reply(w, status, body)
					} else {
						reply(w, http.StatusOK, anyAnswer)
					}
				}))
				if !change.repeated {
					assert.ErrorIs(t, err, ErrOutcomeUnknown, "%s after %d", name, status)
					assert.Len(t, keys, 1, name)
					continue
				}
				require.NoError(t, err, "%s after %d", name, status)
				assert.Equal(t, []string{keys[0], keys[0]}, keys, name)
				assert.Equal(t, change.keyed, keys[0] != "", name)
			}
		}
	})
}

func TestTheLastAnswerSaysWhetherTheOutcomeIsKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ours = `{"error": "no"}`
		for _, test := range []struct {
			statuses []int // the last one is repeated
			sent     int
			unknown  bool
		}{
			{[]int{409}, 1, false}, {[]int{503}, 1, false}, {[]int{504}, changeTries, true},
			{[]int{502, 409}, 2, false}, {[]int{504, 401}, 2, true}, {[]int{hangUp, 503}, changeTries, true},
		} {
			sent, told := 0, 0
			c := clientOf(t, "localhost", func(w http.ResponseWriter, _ *http.Request) {
				reply(w, test.statuses[min(sent, len(test.statuses)-1)], ours)
				sent++
			})
			c.Notify = func(string) { told++ }
			_, err := c.Submit(t.Context(), "f", nil)
			require.Error(t, err)
			assert.Equal(t, test.unknown, errors.Is(err, ErrOutcomeUnknown), test.statuses)
			assert.Equal(t, []int{test.sent, min(1, test.sent-1)}, []int{sent, told}, test.statuses)
		}
	})
}

func TestARequestIsSentAgainOnlyAfterAShortRetryAfter(t *testing.T) {
	for _, test := range []struct {
		retryAfter     string
		refusals, sent int
	}{{"0", 2, 3}, {"0", 99, 10}, {"6", 99, 1}, {"", 99, 1}} {
		sent := 0
		_, err := clientOf(t, "localhost", func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			assert.Equal(t, "job", string(body))
			if sent++; sent > test.refusals {
				reply(w, http.StatusCreated, anyAnswer)
				return
			}
			w.Header().Set("Retry-After", test.retryAfter)
			reply(w, http.StatusTooManyRequests, `{"error": "wait"}`)
		}).Submit(t.Context(), "f", []byte("job"))
		assert.Equal(t, test.sent > test.refusals, err == nil)
		assert.Equal(t, test.sent, sent)
	}
}

func TestAProxysOwnAnswerIsNeverTakenForTheServers(t *testing.T) {
	requests := map[string]func(context.Context, *Client) error{
		"jobs":  func(ctx context.Context, c *Client) error { return errOf(c.Jobs(ctx)) },
		"page":  func(ctx context.Context, c *Client) error { return errOf(c.JobPage(ctx, JobFilter{})) },
		"why":   func(ctx context.Context, c *Client) error { return errOf(c.Why(ctx, "/a")) },
		"files": func(ctx context.Context, c *Client) error { return errOf(c.Files(ctx, "t", "f")) },
		"log": func(ctx context.Context, c *Client) error {
			_, _, err := c.Log(ctx, "t", Stdout, 0)
			return err
		},
	}
	for name, change := range changes {
		requests[name] = change.send
	}
	for name, send := range requests {
		for _, answer := range []struct {
			status int
			body   string
		}{{200, "<html>Sign in</html>"}, {200, ""}, {200, "{}"}, {200, "null"}, {200, `{"status": "ok"}`}, {204, ""}, {401, "<html>"}, {403, `{"message": "no"}`}} {
			err := send(t.Context(), clientOf(t, "localhost", func(w http.ResponseWriter, _ *http.Request) { reply(w, answer.status, answer.body) }))
			assert.ErrorContains(t, err, "not as a tfmesos server does", "%s got %v", name, answer)
		}
	}
}

func TestARedirectIsFollowedOnlyIfTheSameRequestArrives(t *testing.T) {
	for _, test := range []struct {
		status   int
		location string // URI stands for the path and query, and PATH for the path
		token    string
		says     string
	}{
		{308, "https://localhost:8443/newURI", "t", ""},
		{307, "https://127.0.0.1/newURI", "", ""},
		{301, "https://localhost/newURI", "", `"301 Moved Permanently", a redirect to https://localhost/new, which would turn this POST into a GET`},
		{302, "/newURI", "", "into a GET"},
		{303, "/newURI", "", "into a GET"},
		{307, "/newPATH", "", "change the request's parameters"},
		{307, "/login?next=x", "", "https://localhost/login, which is not the route"},
		{308, "http://localhost/newURI", "", "no TLS"},
		{308, "https://127.0.0.1/newURI", "t", "the token is not sent to another host"},
		{308, "URI", "", "do not end"},
	} {
		var arrived []string
		c := clientOf(t, "https://localhost", func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.URL.Path, "/v1/") {
				body, _ := io.ReadAll(r.Body)
				arrived = append(arrived, r.Method+" "+string(body))
				reply(w, http.StatusCreated, anyAnswer)
				return
			}
			w.Header().Set("Location", strings.NewReplacer("URI", r.URL.RequestURI(), "PATH", r.URL.Path).Replace(test.location))
			w.WriteHeader(test.status)
		})
		c.Token = test.token
		_, err := c.Submit(t.Context(), "f", []byte("job"))
		if test.says == "" {
			assert.NoError(t, err)
			assert.Equal(t, []string{"POST job"}, arrived)
		} else {
			assert.ErrorContains(t, err, test.says)
			assert.Empty(t, arrived)
		}
	}
}

func TestWaitResumesAStreamThatIsCutOrRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cursors []string
		job, err := clientOf(t, "localhost", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v1/events" {
				reply(w, http.StatusOK, `{"jobs": [{"id": "/a", "run": "r", "state": "running"}]}`)
				return
			}
			assert.Equal(t, "/a@r", r.URL.Query().Get("job"))
			w.Header().Set("Content-Type", EventsType)
			switch cursors = append(cursors, r.Header.Get("Last-Event-ID")); len(cursors) {
			case 1: // cut in the middle of an event
				reply(w, http.StatusOK, "event: new\ndata: 1\n\nevent: bookmark\nid: 7\ndata: {}\n\nevent: job\ndata: {\"state\": \"killed\"}")
			case 2:
				w.WriteHeader(http.StatusGatewayTimeout)
			case 3:
				w.WriteHeader(hangUp)
			default:
				reply(w, http.StatusOK, "event: job\ndata: {\"state\": \"failed\"}\n\n")
			}
		}).Wait(t.Context(), "/a")
		require.NoError(t, err)
		assert.Equal(t, Failed, job.State)
		assert.Equal(t, []string{"", "7", "7", "7"}, cursors)
	})
}
