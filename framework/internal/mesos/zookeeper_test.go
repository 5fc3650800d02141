package mesos

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net"
	"path"
	"slices"
	"sync"
	"testing"

	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/leader"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// fakeZooKeeper serves the children of /mesos, in as much of the protocol as a reader needs.
type fakeZooKeeper struct {
	net.Listener
	// digest, if set, is the only credential that may read.
	digest string

	mu    sync.Mutex
	nodes map[string]string
	conns []net.Conn
}

func newFakeZooKeeper(t *testing.T, digest string) *fakeZooKeeper {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	z := &fakeZooKeeper{Listener: listener, digest: digest}
	t.Cleanup(z.stop)
	go func() {
		for conn, err := z.Accept(); err == nil; conn, err = z.Accept() {
			go z.serve(conn)
		}
	}()
	return z
}

func (z *fakeZooKeeper) url() string { return leader.ZKPrefix + z.Addr().String() + "/mesos" }

func (z *fakeZooKeeper) stop() {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.Close()
	for _, conn := range z.conns {
		conn.Close()
	}
}

// elect registers the masters, the leader first, and tells the clients.
func (z *fakeZooKeeper) elect(masters ...*fakeMaster) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.nodes = map[string]string{"log_replicas": ""}
	for i, m := range masters {
		z.nodes[fmt.Sprintf("json.info_%010d", 9+i)] = fmt.Sprintf(`{"id": %q, "ip": 16777343, "address": {"hostname": "localhost", "ip": "127.0.0.1", "port": %d}}`,
			m.URL, m.Listener.Addr().(*net.TCPAddr).Port)
	}
	const watchEvent, childrenChanged, connected = int32(-1), int32(4), int32(3)
	for _, conn := range z.conns {
		writePacket(conn, watchEvent, int64(0), int32(0), childrenChanged, connected, "/mesos")
	}
}

func writePacket(conn net.Conn, fields ...any) {
	var body []byte
	for _, field := range fields {
		if text, ok := field.(string); ok {
			body = append(binary.BigEndian.AppendUint32(body, uint32(len(text))), text...)
		} else {
			body, _ = binary.Append(body, binary.BigEndian, field)
		}
	}
	_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)) // the client may have gone
}

func readPacket(conn net.Conn) []byte {
	var size uint32
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return nil
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(conn, body); err != nil {
		return nil
	}
	return body
}

func (z *fakeZooKeeper) serve(conn net.Conn) {
	const exists, getData, getChildren, setAuth, noNode, noAuth = 3, 4, 12, 100, int32(-101), int32(-102)
	readPacket(conn)
	z.mu.Lock()
	writePacket(conn, int32(0), int32(60_000), int64(1), "password")
	z.conns = append(z.conns, conn)
	z.mu.Unlock()

	allowed, stat := z.digest == "", make([]byte, 68)
	for request := readPacket(conn); request != nil; request = readPacket(conn) {
		op, code, body := int32(binary.BigEndian.Uint32(request[4:])), int32(0), []any(nil)
		z.mu.Lock()
		switch {
		case op == setAuth:
			allowed = string(request[len("xid op  typelen digestlen "):]) == z.digest
		case op != exists && op != getData && op != getChildren:
		case !allowed:
			code = noAuth
		case z.nodes == nil:
			code = noNode
		case op == getData:
			body = []any{z.nodes[path.Base(string(request[12:len(request)-1]))], stat}
		default:
			body = []any{int32(len(z.nodes))}
			for _, name := range slices.Backward(slices.Sorted(maps.Keys(z.nodes))) {
				body = append(body, name)
			}
			body = append(body, stat)
		}
		writePacket(conn, append([]any{request[:4], int64(0), code}, body...)...)
		z.mu.Unlock()
	}
}

func healthyMaster(t *testing.T) *fakeMaster {
	return newFakeMaster(t, func(string) []api.Event { return subscribed("f", 3600) })
}

func TestANewLeaderIsFollowedThoughTheOldOneHangs(t *testing.T) {
	first, second, z := healthyMaster(t), healthyMaster(t), newFakeZooKeeper(t, "me:pw")
	z.elect(first, second)
	down := newFakeZooKeeper(t, "")
	down.stop()
	c := runWith(t, "", Config{Masters: []string{leader.ZKPrefix + down.Addr().String() + "," + z.Addr().String() + "/mesos"}, ZooKeeperDigest: "me:pw"})
	require.Equal(t, msg.Subscribed{FrameworkID: "f"}, <-c.events)
	assert.Len(t, first.calls, 1)

	z.elect(first) // the loss of a follower changes nothing
	z.elect(second)
	assert.Contains(t, (<-c.events).(msg.Disconnected).Why, second.URL+" has been elected")
	require.Equal(t, msg.Subscribed{FrameworkID: "f"}, <-c.events)
	assert.Equal(t, "f", (<-second.calls).FrameworkID.GetValue())
	assert.Len(t, first.calls, 1)
}

func TestTheLastKnownMastersServeWhileZooKeeperIsDown(t *testing.T) {
	z := newFakeZooKeeper(t, "")
	z.elect(healthyMaster(t))
	c := run(t, "", z.url())
	<-c.events
	z.stop()
	c.Send([]msg.Call{msg.Suppress{}})
	assert.Contains(t, (<-c.events).(msg.Disconnected).Why, "SUPPRESS failed")
	assert.Equal(t, msg.Subscribed{FrameworkID: "f"}, <-c.events)
}

func TestWhatIsWrongWithZooKeeperIsNamed(t *testing.T) {
	locked, empty, down := newFakeZooKeeper(t, "me:pw"), newFakeZooKeeper(t, ""), newFakeZooKeeper(t, "")
	down.stop()
	for want, config := range map[string]Config{
		`refused the credential of user "me"`:   {Masters: []string{locked.url()}, ZooKeeperDigest: "me:hunter2"},
		"ZooKeeper wants a credential":          {Masters: []string{locked.url()}},
		"no master has registered under /mesos": {Masters: []string{empty.url()}},
		"connection refused":                    {Masters: []string{down.url()}},
	} {
		err := <-runWith(t, "", config).ended
		require.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(*UnreachableError))
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheRouteToAgentsIsTheMastersAndNotZooKeepers(t *testing.T) {
	m, z := healthyMaster(t), newFakeZooKeeper(t, "")
	z.elect(m)
	routes := Routes(t.Context(), Config{Masters: []string{z.url()}})
	assert.Equal(t, m.URL, routes[0])
	assert.Equal(t, leader.ZKPrefix+z.Addr().String(), routes[len(routes)-1])
}
