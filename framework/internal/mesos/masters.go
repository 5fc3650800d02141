package mesos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/secret"
)

const (
	defaultMasterPort = "5050"
	filePrefix        = "file://"
)

// Masters says where a cluster's masters are.
type Masters struct {
	// URLs are the masters' base URLs, or else the one zk:// URL under which they register. None has a credential.
	URLs []string
	// Digest is "user:password" for ZooKeeper, or "".
	Digest string
}

// ErrInlineDigest refuses a password where others could read it.
var ErrInlineDigest = errors.New("ZooKeeper's password would show here; " +
	"put the whole zk:// URL in a file that only you can read and give file:///PATH, or put it in MESOS_MASTER")

// CheckMasters reports whether ReadMasters would take a value that anyone can see. It opens no file.
func CheckMasters(value string) error {
	if strings.HasPrefix(strings.TrimSpace(value), filePrefix) {
		return nil
	}
	masters, err := ReadMasters(value, false)
	if masters.Digest != "" {
		return ErrInlineDigest
	}
	return err
}

// ReadMasters reads Mesos's own notations: masters with commas between them, each HOST, HOST:PORT or a URL;
// zk://[USER:PASSWORD@]HOST[:PORT],…/PATH; or file://PATH, which holds either. With secure, they speak TLS.
// No error quotes the value.
func ReadMasters(value string, secure bool) (Masters, error) {
	path, inFile := strings.CutPrefix(strings.TrimSpace(value), filePrefix)
	if !inFile {
		return parseMasters(value, secure)
	}
	text, err := secret.Read(path)
	if err != nil {
		return Masters{}, err
	}
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	masters, err := parseMasters(strings.Join(lines, ","), secure)
	if err != nil {
		return Masters{}, fmt.Errorf("%s: %w", path, err)
	}
	return masters, nil
}

func parseMasters(value string, secure bool) (Masters, error) {
	if value = strings.TrimSpace(value); strings.HasPrefix(value, zkPrefix) {
		address, digest, err := parseZooKeeper(value)
		return Masters{URLs: []string{address.String()}, Digest: digest}, err
	}
	var masters Masters
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimPrefix(strings.TrimSpace(item), "master@")
		bare := !strings.Contains(item, "://")
		if bare {
			item = scheme(secure) + item
		}
		u, err := url.Parse(item)
		switch {
		case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
			return Masters{}, errors.New("each master must be HOST, HOST:PORT or an http(s) URL; or give zk://HOST:PORT/PATH or file:///PATH")
		case u.User != nil:
			return Masters{}, errors.New("give the credential with --principal and --secret-file, not in the URL")
		case secure && u.Scheme == "http":
			return Masters{}, errors.New("an http:// master would not use the TLS settings; write https://, or leave them out")
		case bare && u.Port() == "":
			u.Host = net.JoinHostPort(u.Hostname(), defaultMasterPort)
		}
		masters.URLs = append(masters.URLs, u.Scheme+"://"+u.Host+strings.TrimRight(u.EscapedPath(), "/"))
	}
	return masters, nil
}

func scheme(secure bool) string {
	if secure {
		return "https://"
	}
	return "http://"
}

// candidates are the masters worth trying, the likeliest leader first.
type candidates struct {
	urls []string
	// leaderID is the id of the master that ZooKeeper names, and stale is closed when it may name another.
	leaderID string
	stale    <-chan struct{}
}

// A locator finds the masters.
type locator interface {
	locate(ctx context.Context) (candidates, error)
}

// masterList is a locator for masters that name their leader themselves.
type masterList []string

func (l masterList) locate(context.Context) (candidates, error) { return candidates{urls: l}, nil }

// newLocator returns one that works until ctx ends.
func newLocator(ctx context.Context, config Config) locator {
	address, _, err := parseZooKeeper(config.Masters[0])
	if err != nil {
		return masterList(config.Masters)
	}
	return watchZooKeeper(ctx, address, config.ZooKeeperDigest, config.TLS != nil)
}

// Routes returns URLs on the network that the agents are on, the best first.
// ZooKeeper's own come last, since it often listens on loopback.
func Routes(ctx context.Context, config Config) []string {
	address, _, err := parseZooKeeper(config.Masters[0])
	if err != nil {
		return config.Masters
	}
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	found, _ := newLocator(ctx, config).locate(ctx) // Run will tell of a failure
	var near, far []string
	for _, server := range address.servers {
		if host, _, _ := net.SplitHostPort(server); host == "localhost" || net.ParseIP(host).IsLoopback() {
			near = append(near, zkPrefix+server)
		} else {
			far = append(far, zkPrefix+server)
		}
	}
	if self, err := os.Hostname(); err == nil {
		far = append(far, zkPrefix+self) // what a master beside that ZooKeeper would advertise
	}
	return slices.Concat(found.urls, far, near)
}
