package api

import (
	"cmp"
	"net"
	"net/http"
	"sync"

	"golang.org/x/time/rate"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

const (
	defaultRequestRate = 2000
	// anonymousRate is for each address that sends no valid token.
	anonymousRate = 100
	burstSeconds  = 10
	// maxAnonymous bounds the addresses that are remembered.
	maxAnonymous = 10_000
)

// throttle has a bucket for each user, so that nobody can use up another's requests.
type throttle struct {
	mu               sync.Mutex
	users, anonymous map[string]*rate.Limiter
}

func (s *Server) checkRate(w http.ResponseWriter, r *http.Request, who auth.Identity) error {
	t := &s.throttle
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users == nil {
		t.users = map[string]*rate.Limiter{}
	}
	if t.anonymous == nil || len(t.anonymous) >= maxAnonymous {
		t.anonymous = map[string]*rate.Limiter{}
	}

	buckets, key, perSecond := t.users, who.User, cmp.Or(s.Control.Rules().MaxRequestRate, defaultRequestRate)
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	// Were a right guess answered while wrong ones are not, the limit would slow no guessing.
	guessing := t.anonymous[address] != nil && t.anonymous[address].Tokens() < 1 && s.Keyring.Guessable(token(r))
	if who.Role == "" || guessing {
		buckets, key, perSecond = t.anonymous, address, min(perSecond, anonymousRate)
	}
	if buckets[key] == nil || buckets[key].Limit() != rate.Limit(perSecond) { // the operator may have changed it
		buckets[key] = rate.NewLimiter(rate.Limit(perSecond), perSecond*burstSeconds)
	}
	if buckets[key].Allow() {
		return nil
	}
	w.Header().Set("Retry-After", "1")
	return failure(http.StatusTooManyRequests, "you have sent more than %d requests a second; wait a second, and send fewer", perSecond)
}
