package registry

import (
	_ "crypto/sha256" // reference accepts only the digests that are linked in
	"strings"

	"github.com/distribution/reference"
)

const (
	// NGC is the host of NVIDIA's registry.
	NGC = "nvcr.io"
	// ngcUser is the one user name that it takes with an API key.
	ngcUser = "$oauthtoken"

	hub = "docker.io"
	// hubServer is the name under which docker login keeps Docker Hub's login.
	hubServer = "https://index.docker.io/v1/"
)

// Host returns the one spelling of a registry that is given as a host or a URL.
func Host(address string) string {
	address = strings.ToLower(strings.TrimSpace(address))
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	switch host, _, _ := strings.Cut(address, "/"); host {
	case "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com", "hub.docker.com":
		return hub
	default:
		return host
	}
}

// HostOf returns the Host of an image's registry, or "" if image is not a name that can be pulled.
func HostOf(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return ""
	}
	return Host(reference.Domain(named))
}

// server returns the name by which Docker and its helpers know a Host.
func server(host string) string {
	if host == hub {
		return hubServer
	}
	return host
}
