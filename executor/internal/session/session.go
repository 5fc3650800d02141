// Package session lets a task's owner in, through tunnels that the executor dials: to run commands, to reach ports, and to use the task's terminal.
package session

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/crypto/ssh"
	"google.golang.org/protobuf/proto"

	"github.com/tfmesos/tfmesos/executor/internal/server"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/tunnel"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const (
	// dialTimeout is longer than the scheduler repeats a token.
	dialTimeout = 30 * time.Second
	portTimeout = 5 * time.Second
	// partingTime is how long the task's end waits for its users to hear of it.
	partingTime = 3 * time.Second
)

// Server serves one task's tunnels.
type Server struct {
	Scheduler *pb.Server
	// Hosts are the addresses on which the task's programs may listen, in the order in which they are tried.
	Hosts []string
	// Console is nil unless the task is interactive.
	Console *Console
	Log     *log.Logger

	tokens  sync.Map
	command atomic.Pointer[Command]
	// users is held for reading by each channel that is owed an Exit.
	users sync.RWMutex
}

// Dial answers the scheduler's request, unless it is a repeat. It does not block.
func (s *Server) Dial(request *pb.Tunnel) {
	if _, repeated := s.tokens.LoadOrStore(request.Token, true); repeated {
		return
	}
	time.AfterFunc(dialTimeout, func() { s.tokens.Delete(request.Token) })
	go func() {
		options := &websocket.DialOptions{HTTPClient: server.Client(s.Scheduler), HTTPHeader: http.Header{"Authorization": {"Bearer " + request.Token}}}
		options.HTTPClient.Timeout = dialTimeout
		socket, res, err := websocket.Dial(context.Background(), "https://"+request.Address+tunnel.Route, options) //nolint:bodyclose // Dial does
		if err == nil {
			s.Serve(websocket.NetConn(context.Background(), socket, websocket.MessageBinary))
		} else if res == nil { // or else the user has given up
			s.Log.Printf("cannot connect to the server for exec or forward: %v", err)
		}
	}()
}

// Serve returns once the tunnel has closed.
func (s *Server) Serve(conn net.Conn) {
	channels, err := tunnel.Accept(conn)
	if err != nil {
		return
	}
	for asked := range channels {
		go func() {
			if err := s.open(asked); err != nil {
				_ = asked.Reject(ssh.ConnectionFailed, err.Error()) // the user may have gone
			}
		}()
	}
}

func (s *Server) open(asked ssh.NewChannel) error {
	if asked.ChannelType() == tunnel.PortChannel {
		return s.forward(asked)
	}
	var request pb.Exec
	if asked.ChannelType() != tunnel.ExecChannel || proto.Unmarshal(asked.ExtraData(), &request) != nil {
		return errors.New("the task's executor does not know this request; use a tfmesos of the server's version")
	}
	s.users.RLock()
	defer s.users.RUnlock()
	if len(request.Args) == 0 {
		return s.Console.attach(asked, request.Terminal)
	}
	return s.command.Load().exec(asked, &request)
}

func (s *Server) forward(asked ssh.NewChannel) error {
	port := string(asked.ExtraData())
	for _, host := range s.Hosts {
		if conn, err := net.DialTimeout("tcp", net.JoinHostPort(host, port), portTimeout); err == nil {
			defer conn.Close()
			channel, requests, err := asked.Accept()
			if err == nil {
				tunnel.Join(channel, requests, conn.(*net.TCPConn))
			}
			return err
		}
	}
	return errors.New("nothing listens on port " + port + " of the task")
}

// Admit lets users run commands beside the task's.
func (s *Server) Admit(command Command) { s.command.Store(&command) }

// Close gives the users a moment to receive the last output of their commands, which must all have ended.
func (s *Server) Close() {
	s.Console.close()
	wait.Within(context.Background(), partingTime, s.users.Lock)
}

// dismiss says why a channel ends, and closes it.
func dismiss(channel ssh.Channel, exit *pb.Exit) {
	data, _ := proto.Marshal(exit) // fails only on invalid UTF-8
	_, _ = channel.SendRequest(tunnel.ExitRequest, false, data)
	_ = channel.Close() // the user may have gone
}
