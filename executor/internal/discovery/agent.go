package discovery

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
)

const maxFlagsBytes = 1 << 20

// agentIsolatesGPUs reads an agent's /flags, which may be closed to us.
func (m machine) agentIsolatesGPUs(ctx context.Context, agent string) bool {
	if agent == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, m.patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+agent+"/flags", nil)
	if err != nil {
		return false
	}
	// The agent is on this host: no proxy and no redirect leads to it.
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	var body struct{ Flags struct{ Isolation string } }
	if reply.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(reply.Body, maxFlagsBytes)).Decode(&body) != nil {
		return false
	}
	return slices.Contains(strings.Split(body.Flags.Isolation, ","), "gpu/nvidia")
}
