package api

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/stall"
)

const defaultPageSize, maxPageSize = 50, 500

func (s *Server) getSummary(*http.Request) (client.Summary, error) {
	summary, _, err := s.Control.Summary()
	return summary, err
}

// jobFilters are the parameters that readJobFilter reads.
var jobFilters = []string{"state", "owner", "mine", "id", "group", "label", "q"}

func readJobFilter(r *http.Request) (filter client.JobFilter, err error) {
	query := r.URL.Query()
	filter = client.JobFilter{State: client.JobState(query.Get("state")), Owner: query.Get("owner"), Labels: query["label"], Text: query.Get("q")}
	if id := query.Get("id"); id != "" {
		filter.ID = fullID(id)
	}
	if query.Has("group") {
		if filter.Group = fullID(query.Get("group")); filter.Group == "/" {
			return filter, failure(http.StatusBadRequest, "group is %.40q; give a group's id, such as /nightly", query.Get("group"))
		}
	}
	for state := range strings.SplitSeq(string(filter.State), ",") {
		live := []client.JobState{client.Queued, client.Running, client.Waiting, client.Deferred}
		if state := client.JobState(state); filter.State != "" && !state.Ended() && !slices.Contains(live, state) {
			return filter, failure(http.StatusBadRequest, "state is %.40q; give queued, running, succeeded, failed, killed, waiting or deferred", state)
		}
	}
	filter.Mine, err = readBool(query, "mine")
	return filter, err
}

func (s *Server) getQuotas(r *http.Request) (client.QuotaList, error) {
	return s.Control.Quotas(sender(r))
}

func (s *Server) pageJobs(r *http.Request) (page client.JobPage, err error) {
	filter, err := readJobFilter(r)
	if err != nil {
		return page, err
	}
	if filter.Offset, filter.Limit, err = readPage(r); err != nil {
		return page, err
	}
	if filter.Limit > maxPageSize {
		if err := stall.TakeTurn(r, stall.Listing); err != nil {
			return page, err
		}
	}
	return s.Control.JobPage(sender(r), filter)
}

func (s *Server) pageAgents(r *http.Request) (client.AgentPage, error) {
	offset, limit, err := readPage(r)
	if err != nil {
		return client.AgentPage{}, err
	}
	return s.Control.AgentPage(r.URL.Query().Get("q"), offset, limit)
}

func readPage(r *http.Request) (offset, limit int, err error) {
	query := r.URL.Query()
	if offset, err = strconv.Atoi(cmp.Or(query.Get("offset"), "0")); err != nil || offset < 0 {
		return 0, 0, failure(http.StatusBadRequest, "offset is %q; give a whole number, 0 or more", query.Get("offset"))
	}
	if query.Get("limit") == "all" {
		return offset, math.MaxInt, nil
	}
	if limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultPageSize))); err != nil || limit < 1 || limit > maxPageSize {
		return 0, 0, failure(http.StatusBadRequest, "limit is %q; give 1 to %d, or all", query.Get("limit"), maxPageSize)
	}
	return offset, limit, nil
}

// getSession tells a page whether to ask for a token, without a failed request.
func (s *Server) getSession(r *http.Request) (client.Session, error) {
	who := sender(r)
	return client.Session{
		Tokens: s.Keyring.Required(), User: who.User, Role: string(who.Role),
		Teams: s.Control.Rules().Sharing.TeamsOf(who.User), Namespace: s.Control.Namespace(who),
	}, nil
}

func (s *Server) getUsage(r *http.Request) (client.Usage, error) {
	from, fromErr := timeParameter(r, "since")
	to, toErr := timeParameter(r, "until")
	if err := cmp.Or(fromErr, toErr); err != nil {
		return client.Usage{}, err
	}
	if now := time.Now(); to.IsZero() || to.After(now) {
		to = now
	}
	if from.After(to) {
		return client.Usage{}, failure(http.StatusBadRequest, "the period starts at %s, after its end at %s; give an earlier since",
			from.Format(time.RFC3339), to.Format(time.RFC3339))
	}
	return s.Control.Records.Usage(from, to), nil
}

func timeParameter(r *http.Request, name string) (time.Time, error) {
	text := r.URL.Query().Get(name)
	at, err := time.Parse(time.RFC3339, text)
	if text != "" && err != nil {
		return at, failure(http.StatusBadRequest, "%s is %.40q; give a time such as 2026-03-01T00:00:00Z", name, text)
	}
	return at, nil
}
