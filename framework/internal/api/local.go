package api

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"syscall"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
)

// localOperator refuses every account but the server's own and root. It is for a server without tokens.
func localOperator(r *http.Request) (nobody auth.Identity, _ error) {
	address, overNetwork := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if !overNetwork { // a command that is its own framework
		return auth.Operator, nil
	}
	const fix = "set TFMESOS_TOKEN to a token that its operator makes with tfmesos token create"
	// An address that cannot be parsed matches no socket.
	local, _ := netip.ParseAddrPort(address.String())
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	uid, err := auth.PeerUID(local, remote)
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return nobody, failure(http.StatusServiceUnavailable, "the server has too many open files; try again")
	case err != nil:
		return nobody, failure(http.StatusForbidden, "this server has no tokens, and cannot tell which account made the connection (%v); %s", err, fix)
	case uid != 0 && uid != os.Geteuid():
		return nobody, failure(http.StatusForbidden, "this server has no tokens, so it answers only root and its own account (uid %d), and you are uid %d; %s",
			os.Geteuid(), uid, fix)
	}
	who := auth.Operator
	who.From = fmt.Sprint("uid ", uid)
	return who, nil
}
