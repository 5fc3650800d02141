package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	pb "github.com/tfmesos/tfmesos/proto"
)

// maxCommand leaves room in SSH's largest packet.
const maxCommand = 200 << 10

// ErrLost is wrapped by the errors that say that the tunnel has closed.
var ErrLost = errors.New("lost the connection to the task")

// Client is the user's end of a tunnel. It is safe for concurrent use.
type Client struct {
	ssh  ssh.Conn
	conn *watched
}

// NewClient takes over a connection that leads to an executor.
func NewClient(conn net.Conn) (*Client, error) {
	w := watch(conn)
	secured, _, requests, err := ssh.NewClientConn(w, "", &ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLost, w.why(err))
	}
	go keepAlive(secured, requests)
	return &Client{secured, w}, nil
}

// Close ends the tunnel, and so its commands and connections.
func (c *Client) Close() error { return c.ssh.Close() }

// Wait returns why the tunnel has closed, once it has.
func (c *Client) Wait() error { return fmt.Errorf("%w: %w", ErrLost, c.conn.why(c.ssh.Wait())) }

func (c *Client) open(kind string, data []byte) (ssh.Channel, <-chan *ssh.Request, error) {
	channel, requests, err := c.ssh.OpenChannel(kind, data)
	if refused, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		err = errors.New(refused.Message)
	} else if err != nil {
		err = c.Wait()
	}
	return channel, requests, err
}

// Dial connects to a TCP port of the task.
func (c *Client) Dial(port int) (ssh.Channel, error) {
	channel, requests, err := c.open(PortChannel, []byte(strconv.Itoa(port)))
	if err == nil {
		go ssh.DiscardRequests(requests)
	}
	return channel, err
}

// Forward joins a connection to a TCP port of the task until they end, and closes it.
func (c *Client) Forward(conn *net.TCPConn, port int) error {
	defer conn.Close()
	channel, requests, err := c.open(PortChannel, []byte(strconv.Itoa(port)))
	if err == nil {
		Join(channel, requests, conn)
	}
	return err
}

// Command is a command to run in the task. Any of its fields may be nil.
type Command struct {
	// Args are the program and its arguments. With none, Exec attaches to the terminal of an interactive task.
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal gives the command one, whose output all goes to Stdout. Resizes has its later sizes.
	Terminal *pb.Terminal
	Resizes  <-chan *pb.Terminal
	// Signals has the names of those to send to the command, such as SIGINT.
	Signals <-chan string
	// Accepted is called once the executor has taken the request, before any input or output.
	Accepted func()
}

// Exec returns once the command has ended and its output is written. The end of ctx hangs up on it. A read of Stdin may outlast the call.
func (c *Client) Exec(ctx context.Context, cmd Command) (*pb.Exit, error) {
	request := &pb.Exec{Terminal: cmd.Terminal}
	for _, arg := range cmd.Args {
		request.Args = append(request.Args, []byte(arg))
	}
	data, err := proto.Marshal(request)
	if err != nil {
		return nil, err
	} else if len(data) > maxCommand {
		return nil, fmt.Errorf("the command is longer than %d KiB; send the long part on standard input", maxCommand>>10)
	}
	channel, requests, err := c.open(ExecChannel, data)
	if err != nil {
		return nil, err
	}
	defer channel.Close()
	if cmd.Accepted != nil {
		cmd.Accepted()
	}

	go func() {
		if cmd.Stdin != nil {
			_, _ = io.Copy(channel, cmd.Stdin) // the command need not read it all
		}
		_ = channel.CloseWrite()
	}()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var output errgroup.Group
	for from, to := range map[io.Reader]io.Writer{channel: cmd.Stdout, channel.Stderr(): cmd.Stderr} {
		if to == nil {
			to = io.Discard
		}
		output.Go(func() error {
			_, err := io.Copy(to, from)
			if err != nil {
				fail(err)
			}
			return err
		})
	}

	var exit *pb.Exit
	for {
		select { // a request that cannot be sent closes requests
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case size := <-cmd.Resizes:
			data, _ := proto.Marshal(size)
			_, _ = channel.SendRequest(ResizeRequest, false, data)
		case name := <-cmd.Signals:
			_, _ = channel.SendRequest(SignalRequest, false, []byte(name))
		case request, open := <-requests:
			if open {
				if request.Type == ExitRequest {
					exit = &pb.Exit{}
					if err := proto.Unmarshal(request.Payload, exit); err != nil {
						return nil, err
					}
				}
				continue
			}
			if err := output.Wait(); err != nil || exit != nil {
				return exit, err
			}
			_ = c.Close() // it has closed, unless the executor broke the protocol
			return nil, c.Wait()
		}
	}
}
