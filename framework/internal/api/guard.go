package api

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// Guard admits only requests that bear the token. With no token it admits those
// addressed to loopback, which keeps out a web page whose own name has been
// pointed there. Other pages cannot send JSON or DELETE without a preflight,
// which is never granted.
func Guard(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch {
		case token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeError(w, failure(http.StatusUnauthorized, "the token is missing or wrong; set TFMESOS_TOKEN to the server's"))
		case token == "" && !IsLoopback(r.Host):
			writeError(w, failure(http.StatusForbidden, "without a token this server answers only to a loopback address, not to %q", r.Host))
		default:
			next.ServeHTTP(w, r)
		}
	})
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
