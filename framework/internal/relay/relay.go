// Package relay joins a user's WebSocket to one that a task's executor dials. It reads nothing of what passes, and stores nothing.
package relay

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	// An executor is asked every askEvery, since Mesos drops messages. It has less time to answer than a proxy would wait.
	askEvery, answerWithin = time.Second, 20 * time.Second
	// maxPerTask bounds what tunnels take of an executor's memory.
	maxPerTask = 32
	// recheckEvery is how long a tunnel may outlast its user's token.
	recheckEvery = time.Second
)

// Relay is the handler that executors dial.
type Relay struct {
	// AddressFor returns where an executor reaches the handler. Ask sends it a message, which may be lost.
	AddressFor func(containerIP string) (string, error)
	Ask        func(context.Context, msg.TaskRef, *pb.Tunnel) error

	mu      sync.Mutex
	waiting map[string]func(net.Conn) // by token
	open    map[string]int            // by task
}

// Open returns a connection to an attempt's executor, which closes when ctx ends. The caller must have checked the user's right to it.
// It gives up as soon as the attempt's latest record shows that it is not running.
func (r *Relay) Open(ctx context.Context, latest func() *job.Attempt) (net.Conn, error) {
	attempt := latest()
	if err := checkRunning(attempt); err != nil {
		return nil, err
	}
	token, answer := rand.Text(), make(chan net.Conn, 1)
	if err := r.expect(ctx, attempt.ID, token, answer); err != nil {
		return nil, err
	}
	defer r.take(token)

	asking, stop := context.WithTimeout(ctx, answerWithin)
	defer stop()
	address, err := r.AddressFor(attempt.ContainerIP)
	if err != nil {
		return nil, refusal.Offline.Because("task %s has no way to the server from its network (%v); give the server an --advertise address that is not loopback", attempt.ID, err)
	}
	for {
		fix := fmt.Sprintf("check that it can reach the server's --advertise address, %s, and see its log", address)
		if err := r.Ask(asking, msg.TaskRef{TaskID: attempt.ID, AgentID: attempt.AgentID}, &pb.Tunnel{Address: address, Token: token}); err != nil {
			fix = fmt.Sprintf("it could not be asked to (%v)", err)
		}
		select {
		case conn := <-answer:
			return conn, nil
		case <-time.After(askEvery):
			if err := checkRunning(latest()); err != nil {
				return nil, err
			}
		case <-asking.Done():
			return nil, refusal.Offline.Because("task %s on %s did not connect to the server within %v; %s", attempt.ID, attempt.Host, answerWithin, fix)
		}
	}
}

func checkRunning(attempt *job.Attempt) error {
	if attempt.State != job.TaskStarting && attempt.State != job.TaskRunning {
		return refusal.Conflict.Because("task %s is not running: it is %s", attempt.ID, attempt.State)
	}
	return nil
}

// expect makes the token good for one connection, and counts a tunnel of the task until ctx ends.
func (r *Relay) expect(ctx context.Context, taskID, token string, answer chan<- net.Conn) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.waiting, r.open = map[string]func(net.Conn){}, map[string]int{}
	}
	if r.open[taskID] >= maxPerTask {
		return refusal.Conflict.Because("task %s has %d sessions of exec and forward already; end one", taskID, maxPerTask)
	}
	r.open[taskID]++
	r.waiting[token] = func(conn net.Conn) {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		answer <- conn
	}
	context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.open[taskID]--; r.open[taskID] == 0 {
			delete(r.open, taskID)
		}
	})
	return nil
}

func (r *Relay) take(token string) func(net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer delete(r.waiting, token)
	return r.waiting[token]
}

func (r *Relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	deliver := r.take(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
	if deliver == nil {
		http.Error(w, "nobody waits for this tunnel", http.StatusNotFound)
	} else if socket, err := websocket.Accept(w, req, nil); err == nil {
		deliver(websocket.NetConn(context.Background(), socket, websocket.MessageBinary))
	}
}

// Join copies both ways until either end hangs up or the user's token is revoked, and tells the user which.
func Join(user *websocket.Conn, task net.Conn, revoked func() bool) {
	defer task.Close()
	conn, taskLeft, userLeft := websocket.NetConn(context.Background(), user, websocket.MessageBinary), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(taskLeft)
		_, _ = io.Copy(conn, task)
	}()
	go func() {
		if _, err := io.Copy(task, conn); err != nil { // the task's last words may still be on their way
			_, _ = io.Copy(io.Discard, conn)
		}
		close(userLeft)
	}()
	for recheck := time.Tick(recheckEvery); ; {
		select { // the user may have gone, and so hear nothing
		case <-userLeft:
			_ = user.CloseNow()
			return
		case <-taskLeft:
			_ = user.Close(websocket.StatusBadGateway, "the task has ended, or its agent is out of reach")
			return
		case <-recheck:
			if revoked() {
				_ = user.Close(websocket.StatusPolicyViolation, "the token was revoked, or has expired")
				return
			}
		}
	}
}
