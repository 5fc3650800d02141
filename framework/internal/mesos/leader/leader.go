// Package leader finds the leading master: among those of a list, or by their election in ZooKeeper.
package leader

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
)

const (
	// ZKPrefix starts the URL of a folder in ZooKeeper.
	ZKPrefix      = "zk://"
	defaultZKPort = "2181"
	// Each master has a node with this prefix and a sequence number of fixed width. The lowest leads.
	contenderPrefix = "json.info_"

	zkSessionTimeout = 10 * time.Second
	zkRetry          = time.Second
)

// Address is a zk:// URL without its credential.
type Address struct {
	Servers []string
	path    string
}

func (a Address) String() string { return ZKPrefix + strings.Join(a.Servers, ",") + a.path }

// ParseZooKeeper reads a zk:// URL. It does without net/url: there are several hosts, and Mesos takes the password as it is written.
func ParseZooKeeper(value string) (address Address, digest string, err error) {
	const form = "write zk://HOST:PORT,HOST:PORT/PATH, as in the masters' own --zk"
	rest, ok := strings.CutPrefix(value, ZKPrefix)
	if !ok {
		return address, "", errors.New(form)
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		if digest, rest = rest[:at], rest[at+1:]; !strings.Contains(digest, ":") {
			return address, "", errors.New("ZooKeeper's credential must be USER:PASSWORD")
		}
	}
	servers, folder, _ := strings.Cut(rest, "/")
	address.path = path.Clean("/" + folder)
	for server := range strings.SplitSeq(servers, ",") {
		host, port, err := net.SplitHostPort(strings.TrimSpace(server))
		if err != nil {
			host, port = strings.Trim(server, " []"), defaultZKPort
		}
		_, err = strconv.ParseUint(port, 10, 16)
		if err != nil || host == "" || strings.Contains(host, ":") && net.ParseIP(host) == nil {
			return Address{}, "", errors.New("a ZooKeeper server is not HOST or HOST:PORT; " + form)
		}
		address.Servers = append(address.Servers, net.JoinHostPort(host, port))
	}
	return address, digest, nil
}

// Candidates are the masters worth trying, the likeliest leader first.
type Candidates struct {
	URLs []string
	// LeaderID is the id of the master that ZooKeeper names, and Stale is closed when it may name another.
	LeaderID string
	Stale    <-chan struct{}
}

// Locator finds the masters.
type Locator struct {
	address Address
	digest  string
	secure  bool

	mu    sync.Mutex
	found Candidates
	err   error
	// stale is closed and replaced at each change of found or err. Until ZooKeeper's first answer, there is neither.
	stale chan struct{}
}

// NewLocator returns one that works until ctx ends. Masters are one zk:// URL, or
// else base URLs, which need no watching since each master names the leader itself.
func NewLocator(ctx context.Context, masters []string, digest string, secure bool) *Locator {
	address, _, err := ParseZooKeeper(masters[0])
	if err != nil {
		return &Locator{found: Candidates{URLs: masters}}
	}
	l := &Locator{address: address, digest: digest, secure: secure, stale: make(chan struct{})}
	go l.run(ctx)
	return l
}

// Locate goes by the last answer while ZooKeeper is out of reach: the masters may not be.
func (l *Locator) Locate(ctx context.Context) (Candidates, error) {
	for {
		l.mu.Lock()
		found, err := l.found, l.err
		found.Stale = l.stale
		l.mu.Unlock()
		switch {
		case len(found.URLs) > 0:
			return found, nil
		case err != nil:
			return found, err
		}
		select {
		case <-found.Stale:
		case <-ctx.Done():
			return found, ctx.Err()
		}
	}
}

// publish keeps the masters that were last found, unless there are new ones.
func (l *Locator) publish(found Candidates, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err = err; err == nil {
		l.found = found
	}
	close(l.stale)
	l.stale = make(chan struct{})
}

// run gives each session one server, so that its name is resolved anew and a silent one is soon left.
func (l *Locator) run(ctx context.Context) {
	for {
		var failures []string
		for _, server := range l.address.Servers {
			err := l.watch(ctx, server)
			if ctx.Err() != nil {
				return
			}
			if errors.As(err, new(transport.PermanentError)) {
				failures = nil
				l.publish(Candidates{}, err)
				break
			}
			failures = append(failures, server+": "+err.Error())
		}
		if failures != nil {
			l.publish(Candidates{}, fmt.Errorf("no ZooKeeper server answers (%s)", strings.Join(failures, "; ")))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(zkRetry):
		}
	}
}

// watch publishes each state of the election, until the connection to the server ends.
func (l *Locator) watch(ctx context.Context, server string) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	dial := func(network, address string, _ time.Duration) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: transport.DialTimeout}).DialContext(ctx, network, address)
		if err != nil {
			end(cmp.Or(errors.Unwrap(err), err)) // without the address, which run adds
		}
		return conn, err
	}
	conn, _, err := zk.Connect([]string{server}, zkSessionTimeout, zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithEventCallback(func(event zk.Event) {
			if event.State == zk.StateDisconnected {
				end(errors.New("it closed the connection"))
			}
		}))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, conn.Close) // which also ends a request

	silence := time.AfterFunc(transport.DialTimeout, func() { end(fmt.Errorf("no answer in %s", transport.DialTimeout)) })
	defer silence.Stop()
	if l.digest != "" {
		err = conn.AddAuth("digest", []byte(l.digest))
	}
	for err == nil {
		var changed <-chan zk.Event
		if changed, err = l.read(conn); err != nil {
			break
		}
		silence.Stop()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		err = context.Cause(ctx)
		silence.Reset(transport.DialTimeout)
	}
	switch {
	case !errors.Is(err, zk.ErrNoAuth) && !errors.Is(err, zk.ErrAuthFailed):
		return cmp.Or(context.Cause(ctx), err)
	case l.digest == "":
		return transport.PermanentError{Err: fmt.Errorf("ZooKeeper wants a credential for %s; put zk://USER:PASSWORD@… in a file, and give file:///PATH", l.address.path)}
	}
	user, _, _ := strings.Cut(l.digest, ":")
	return transport.PermanentError{Err: fmt.Errorf("ZooKeeper refused the credential of user %q for %s; check the password in the zk:// URL", user, l.address.path)}
}

// read publishes the masters, and returns a channel that signals their next change.
func (l *Locator) read(conn *zk.Conn) (<-chan zk.Event, error) {
	none := fmt.Errorf("no master has registered under %s in ZooKeeper; the path must be that of the masters' own --zk", l.address.path)
	names, _, changed, err := conn.ChildrenW(l.address.path)
	if errors.Is(err, zk.ErrNoNode) {
		var exists bool
		if exists, _, changed, err = conn.ExistsW(l.address.path); exists {
			return l.read(conn)
		}
	}
	if err != nil {
		return nil, err
	}

	var found Candidates
	for _, name := range slices.Sorted(slices.Values(names)) {
		if !strings.HasPrefix(name, contenderPrefix) {
			continue
		}
		data, _, err := conn.Get(path.Join(l.address.path, name))
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return nil, err
		}
		if id, url := readContender(data, l.secure); url != "" {
			found.LeaderID, found.URLs, none = cmp.Or(found.LeaderID, id), append(found.URLs, url), nil
		}
	}
	l.publish(found, none)
	return changed, nil
}

// readContender returns the id and URL in a master's node, or nothing if it is not one.
func readContender(data []byte, secure bool) (id, url string) {
	var info struct {
		ID      string
		Address struct {
			Hostname, IP string
			Port         int32
		}
	}
	if json.Unmarshal(data, &info) != nil || info.Address.Port == 0 {
		return "", ""
	}
	return info.ID, transport.BaseURL(secure, info.Address.Hostname, info.Address.IP, info.Address.Port)
}
