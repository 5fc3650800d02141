package mesos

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
)

const (
	zkPrefix      = "zk://"
	defaultZKPort = "2181"
	// Each master holds a node with this prefix and a sequence number of fixed width. The lowest leads.
	contenderPrefix = "json.info_"

	zkSessionTimeout = 10 * time.Second
	zkRetry          = time.Second
)

// zkAddress is a zk:// URL without its credential.
type zkAddress struct {
	servers []string
	path    string
}

func (a zkAddress) String() string { return zkPrefix + strings.Join(a.servers, ",") + a.path }

// parseZooKeeper does without net/url: there are several hosts, and Mesos takes the password as it is written.
func parseZooKeeper(value string) (address zkAddress, digest string, err error) {
	const form = "write zk://HOST:PORT,HOST:PORT/PATH, as in the masters' own --zk"
	rest, ok := strings.CutPrefix(value, zkPrefix)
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
			return zkAddress{}, "", errors.New("a ZooKeeper server is not HOST or HOST:PORT; " + form)
		}
		address.servers = append(address.servers, net.JoinHostPort(host, port))
	}
	return address, digest, nil
}

// zooKeeper is a locator that watches the masters' election.
type zooKeeper struct {
	zkAddress
	digest string
	secure bool

	mu    sync.Mutex
	found candidates
	err   error
	// stale is closed and replaced at each change of found or err. Until the first, there is neither.
	stale chan struct{}
}

func watchZooKeeper(ctx context.Context, address zkAddress, digest string, secure bool) *zooKeeper {
	z := &zooKeeper{zkAddress: address, digest: digest, secure: secure, stale: make(chan struct{})}
	go z.run(ctx)
	return z
}

// locate goes by the last answer while ZooKeeper is out of reach: the masters may not be.
func (z *zooKeeper) locate(ctx context.Context) (candidates, error) {
	for {
		z.mu.Lock()
		found, err := z.found, z.err
		found.stale = z.stale
		z.mu.Unlock()
		switch {
		case len(found.urls) > 0:
			return found, nil
		case err != nil:
			return found, err
		}
		select {
		case <-found.stale:
		case <-ctx.Done():
			return found, ctx.Err()
		}
	}
}

// publish keeps the masters that were last found, unless there are new ones.
func (z *zooKeeper) publish(found candidates, err error) {
	z.mu.Lock()
	defer z.mu.Unlock()
	if z.err = err; err == nil {
		z.found = found
	}
	close(z.stale)
	z.stale = make(chan struct{})
}

// run gives each session one server, so that its name is resolved anew and a silent one is soon left.
func (z *zooKeeper) run(ctx context.Context) {
	for {
		var failures []string
		for _, server := range z.servers {
			err := z.watch(ctx, server)
			if ctx.Err() != nil {
				return
			}
			if errors.As(err, new(refusal)) {
				failures = nil
				z.publish(candidates{}, err)
				break
			}
			failures = append(failures, server+": "+err.Error())
		}
		if failures != nil {
			z.publish(candidates{}, fmt.Errorf("no ZooKeeper server answers (%s)", strings.Join(failures, "; ")))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(zkRetry):
		}
	}
}

// watch publishes each state of the election, until the connection to the server ends.
func (z *zooKeeper) watch(ctx context.Context, server string) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	dial := func(network, address string, _ time.Duration) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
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

	silence := time.AfterFunc(dialTimeout, func() { end(fmt.Errorf("no answer in %s", dialTimeout)) })
	defer silence.Stop()
	if z.digest != "" {
		err = conn.AddAuth("digest", []byte(z.digest))
	}
	for err == nil {
		var changed <-chan zk.Event
		if changed, err = z.read(conn); err != nil {
			break
		}
		silence.Stop()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		err = context.Cause(ctx)
		silence.Reset(dialTimeout)
	}
	switch {
	case !errors.Is(err, zk.ErrNoAuth) && !errors.Is(err, zk.ErrAuthFailed):
		return cmp.Or(context.Cause(ctx), err)
	case z.digest == "":
		return refusal{fmt.Errorf("ZooKeeper wants a credential for %s; put zk://USER:PASSWORD@… in a file, and give file:///PATH", z.path)}
	}
	user, _, _ := strings.Cut(z.digest, ":")
	return refusal{fmt.Errorf("ZooKeeper refused the credential of user %q for %s; check the password in the zk:// URL", user, z.path)}
}

// read publishes the masters, and returns what tells of their next change.
func (z *zooKeeper) read(conn *zk.Conn) (<-chan zk.Event, error) {
	none := fmt.Errorf("no master has registered under %s in ZooKeeper; the path must be that of the masters' own --zk", z.path)
	names, _, changed, err := conn.ChildrenW(z.path)
	if errors.Is(err, zk.ErrNoNode) {
		var exists bool
		if exists, _, changed, err = conn.ExistsW(z.path); exists {
			return z.read(conn)
		}
	}
	if err != nil {
		return nil, err
	}

	var found candidates
	for _, name := range slices.Sorted(slices.Values(names)) {
		if !strings.HasPrefix(name, contenderPrefix) {
			continue
		}
		data, _, err := conn.Get(path.Join(z.path, name))
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return nil, err
		}
		if id, url := readContender(data, z.secure); url != "" {
			found.leaderID, found.urls, none = cmp.Or(found.leaderID, id), append(found.urls, url), nil
		}
	}
	z.publish(found, none)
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
	return info.ID, baseURL(secure, info.Address.Hostname, info.Address.IP, info.Address.Port)
}
