package interactive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/proto/tunnel"
)

// complainEvery keeps a browser's many failed connections to a few lines.
const complainEvery = 5 * time.Second

func forwardCommand(term *cmdutil.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forward ID [LOCAL:]PORT",
		Short: "Lead a port of this machine to a task's",
		Long: `Lead a TCP port on this machine's loopback address to a port of a task, until Ctrl-C.
PORT is a number, or the name of one of the job's ports. LOCAL is by default the same
number if that is free, and otherwise any. It goes on through a restart of the
server or of the task.`,
		Example: "  tfmesos forward /mnist 6006\n  tfmesos forward /serving 8000:http --task 0",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("forward takes a job's id and a port, as in tfmesos forward /mnist 6006")
			}
			return nil
		},
	}
	return onTask(term, cmd, func(ctx context.Context, l *link, args []string) (err error) {
		f := Forward{Terminal: term, Port: args[0]}
		if local, port, both := strings.Cut(args[0], ":"); both {
			if f.Port = port; local != "" && local != "0" {
				f.Local, err = parsePort(local)
			}
		}
		if _, notNumber := strconv.Atoi(f.Port); err == nil && (notNumber == nil || f.Port == "") {
			_, err = parsePort(f.Port)
		}
		if err != nil {
			return err
		}
		ctx, stop := cmdutil.UntilSignal(ctx)
		defer stop()
		return f.run(ctx, l)
	})
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is no port; give a number from 1 to 65535", text)
	}
	return int(port), nil
}

// Forward leads a port of this machine to one of a job's only task.
type Forward struct {
	Terminal *cmdutil.Terminal
	// Port is a number, or a name in the job. Local is 0 for the same number, or any if that is taken.
	Port  string
	Local int
	// Page, if set, is called on each tunnel once the port answers, and returns the path of the URL that the user is given.
	Page func(context.Context, *client.Tunnel) (string, error)
}

// forwarding is what the user is told.
type forwarding struct {
	Job     string `json:"job"`
	Task    string `json:"task"`
	Port    int    `json:"port"`
	Address string `json:"address"`
	URL     string `json:"url"`
}

// run waits for the task, and forwards until ctx ends, which is no error, or the job does. It kills nothing.
func (f Forward) run(ctx context.Context, l *link) error {
	w := forwarder{Forward: f, link: l, complaints: rate.Sometimes{Interval: complainEvery}}
	defer func() {
		if w.listener != nil {
			_ = w.listener.Close()
		}
	}()
	var err error
	if f.Local != 0 { // before any wait
		err = w.listen(f.Local)
	}
	for err == nil {
		if err = w.once(ctx); errors.Is(err, tunnel.ErrLost) {
			l.lost(ctx, err)
			err = ctx.Err()
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.Is(err, errOver):
		return l.verdict()
	}
	return err
}

// forwarder keeps its listener from tunnel to tunnel. In between, connections wait in its backlog.
type forwarder struct {
	Forward
	link       *link
	listener   *net.TCPListener
	url        string
	complaints rate.Sometimes
}

func (w *forwarder) listen(port int) (err error) {
	if w.listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err != nil {
		return fmt.Errorf("%w; choose another local port", err)
	}
	return nil
}

// once forwards through one tunnel, and returns why it has stopped.
func (w *forwarder) once(ctx context.Context) error {
	through, err := w.link.connect(ctx, client.TaskRunning)
	if err != nil {
		return err
	}
	defer through.Close()
	port, err := portOf(w.link.current, w.Port)
	if err != nil {
		return fmt.Errorf("%s %w", w.link.name(), err)
	}
	path, err := w.page(ctx, through, port)
	if err == nil && w.listener == nil && w.listen(port) != nil {
		err = w.listen(0)
	}
	if err == nil {
		err = w.announce(port, path)
	}
	if err != nil {
		return err
	}

	closed := make(chan error, 1)
	_ = w.listener.SetDeadline(time.Time{}) // it fails only if the listener is closed
	go func() {
		err := through.Wait()
		_ = w.listener.SetDeadline(time.Now())
		closed <- err
	}()
	for {
		conn, err := w.listener.AcceptTCP()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return <-closed
		} else if err != nil { // out of descriptors, for now
			w.complain(err)
			pause(ctx)
			continue
		}
		go func() {
			defer conn.Close()
			err := checkPeer(conn)
			if err == nil {
				err = through.Forward(conn, port)
			}
			w.complain(err)
		}()
	}
}

func (w *forwarder) complain(err error) {
	if err != nil && !errors.Is(err, tunnel.ErrLost) {
		w.complaints.Do(func() { w.link.Say("%v", err) })
	}
}

// page waits for the port to answer, if there is a Page.
func (w *forwarder) page(ctx context.Context, through *client.Tunnel, port int) (string, error) {
	for ; w.Page != nil; pause(ctx) {
		if conn, err := through.Dial(port); err == nil {
			_ = conn.Close()
			return w.Page(ctx, through)
		} else if errors.Is(err, tunnel.ErrLost) {
			return "", err
		}
	}
	return "/", nil
}

func (w *forwarder) announce(port int, path string) error {
	l, address, before := w.link, w.listener.Addr().String(), w.url
	if w.url = "http://" + address + path; before != "" {
		l.Say("forwarding again: %s", w.url)
		return nil
	}
	l.Say("forwarding %s to port %d of %s on %s, until Ctrl-C", address, port, l.name(), l.current.Host)
	return l.Print(forwarding{l.job.ID, l.current.ID, port, address, w.url}, func(out io.Writer) { fmt.Fprintln(out, w.url) })
}

// portOf returns the port on which the task's program listens, given its name, that number, or the agent's port that is mapped to it.
func portOf(task client.Task, port string) (int, error) {
	number, notNumber := strconv.Atoi(port)
	found, names := number, []string{}
	for _, e := range task.Endpoints {
		switch listens := cmp.Or(e.ContainerPort, e.HostPort); {
		case notNumber == nil && listens == number, notNumber != nil && e.Name == port:
			return listens, nil
		case notNumber == nil && e.HostPort == number:
			found = listens
		case e.Name != "":
			names = append(names, e.Name)
		}
	}
	if notNumber != nil {
		return 0, fmt.Errorf("has no port named %q; give %s", port, strings.Join(append(names, "a number"), " or "))
	}
	return found, nil
}

// checkPeer keeps this machine's other accounts out. Only Linux tells who they are, and it knows of none behind a browser outside its virtual machine.
func checkPeer(conn *net.TCPConn) error {
	uid, err := auth.PeerUID(conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort())
	if err == nil && uid != 0 && uid != os.Geteuid() {
		return fmt.Errorf("refused a connection from uid %d: the port is for your account alone", uid)
	}
	return nil
}
