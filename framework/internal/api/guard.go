package api

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

var sameOrigin = http.NewCrossOriginProtection()

func (s *Server) guard(mount Mount) http.Handler {
	refuse := mount.Refuse
	if refuse == nil {
		refuse = writeError
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r, err := s.authorize(w, r, mount.Right); err != nil {
			refuse(w, err)
		} else {
			mount.Handler.ServeHTTP(s.untilRevoked(w, r, mount.Right))
		}
	})
}

// authorize returns the request with its sender's identity, if the sender has the right.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request, right auth.Right) (*http.Request, error) {
	var who auth.Identity
	var notOperator error
	switch {
	case s.Keyring.Required():
		who = s.Keyring.Identify(token(r))
		if who.From, _, _ = net.SplitHostPort(r.RemoteAddr); who.User != "" {
			who.Token, who.Teams = auth.TokenID(token(r)), s.Control
		}
	case !IsLoopback(r.Host):
		// A web page whose own name has been pointed at loopback would count as of the same origin.
		return r, failure(http.StatusForbidden, "without a token this server answers only to a loopback address, not to %q", r.Host)
	default:
		who, notOperator = localOperator(r)
	}
	if sameOrigin.Check(r) != nil {
		return r, failure(http.StatusForbidden, "a page of another site may change nothing here; use this server's own page, or the tfmesos command")
	}
	if err := s.checkRate(w, r, who); err != nil {
		return r, err
	}
	if notOperator != nil && right != auth.None {
		return r, notOperator
	}
	if who.Role == "" && right != auth.None {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return r, failure(http.StatusUnauthorized, "the token is missing or wrong, or was revoked; set TFMESOS_TOKEN to one that the server's operator gave you")
	}

	err := who.Check(right)
	if err == nil && right != auth.None && !onlyReads(r) {
		err = who.Check(auth.Submit)
	}
	if err == nil {
		s.resolveIDs(who, r)
	}
	if err == nil && right.ToJob() && who.Role != auth.Admin {
		err = s.checkJob(who, right, r)
	}
	return r.WithContext(auth.With(r.Context(), who)), err
}

// resolveIDs puts in the path the job or group that the sender means, so that the guard and the handler see the same one.
func (s *Server) resolveIDs(who auth.Identity, r *http.Request) {
	for _, name := range []string{"id", "job", "group"} {
		if id := r.PathValue(name); id != "" {
			if name == "group" {
				id += "/"
			}
			r.SetPathValue(name, s.Control.Resolve(who, id, r.URL.Query().Get("run")))
		}
	}
}

// checkJob finds the task or the job that a route names. A job's ?run may be another user's than its latest.
func (s *Server) checkJob(who auth.Identity, right auth.Right, r *http.Request) error {
	if task := r.PathValue("task"); task != "" {
		run := s.Control.Records.RunOfTask(task)
		if run == nil {
			return failure(http.StatusNotFound, "there is no task %q; see tfmesos status", task)
		}
		if right == auth.Results {
			return s.Control.CheckResults(who, run)
		}
		return who.CheckJob(right, auth.Of(&run.Spec))
	}
	if strings.Contains(r.Pattern, "{job...}") { // its results outlast its records
		found, err := s.findResults(who, r)
		return cmp.Or(err, who.CheckJob(right, found.Ownership()))
	}
	sub, err := s.Control.Records.Job(jobID(r), r.URL.Query().Get("run"))
	if err != nil {
		return err
	} else if right == auth.Results {
		return s.Control.CheckResults(who, sub.Runs[0])
	}
	return who.CheckJob(right, sub.Ownership())
}

// token finds the token as a bearer's, or as Marathon's clients send one: after "token=", or as Basic's password.
func token(r *http.Request) string {
	if user, password, ok := r.BasicAuth(); ok {
		return cmp.Or(password, user)
	}
	header := r.Header.Get("Authorization")
	for _, scheme := range []string{"Bearer ", "token="} {
		if len(header) >= len(scheme) && strings.EqualFold(header[:len(scheme)], scheme) {
			return strings.TrimSpace(header[len(scheme):])
		}
	}
	return header
}

// IsLoopback reports whether HOST or HOST:PORT names this machine alone.
func IsLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
