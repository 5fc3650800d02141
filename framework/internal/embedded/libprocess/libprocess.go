// Package libprocess carries the one-way messages that an agent and a driver
// (v0) executor exchange as HTTP requests.
package libprocess

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/mailbox"
)

const (
	namespace       = "mesos.internal."
	descriptorRetry = 100 * time.Millisecond
)

// A PID is the name and address of a process, written name@ip:port.
type PID struct {
	Name    string
	Address netip.AddrPort
}

func (p PID) String() string { return p.Name + "@" + p.Address.String() }

// ParsePID is the inverse of String.
func ParsePID(text string) (PID, error) {
	name, address, _ := strings.Cut(text, "@")
	parsed, err := netip.ParseAddrPort(address)
	if err != nil || name == "" || strings.ContainsAny(name, " \t\r\n\f/") {
		return PID{}, fmt.Errorf("%q is not of the form name@ip:port", text)
	}
	return PID{name, parsed}, nil
}

// A Message is an encoded protobuf and the name of its type.
type Message struct {
	Type string // such as RunTaskMessage
	Body []byte
}

// Handler passes on the messages that are posted to it. The answer, 202, says
// only that a message arrived.
func Handler(receive func(from PID, message Message)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sender := r.Header.Get("Libprocess-From")
		if r.Method != http.MethodPost || sender == "" {
			http.NotFound(w, r)
			return
		}
		from, err := ParsePID(sender)
		if err != nil {
			http.Error(w, "Libprocess-From: "+err.Error(), http.StatusInternalServerError)
			return
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if name, ok := strings.CutPrefix(path.Base(r.URL.Path), namespace); ok {
			receive(from, Message{name, body})
		}
		w.WriteHeader(http.StatusAccepted)
	})
}

// A Link sends messages to one process in order. Like libprocess it pipelines
// them on one connection, reads no answer, and drops what it cannot deliver.
type Link struct {
	from, to PID
	outbox   *mailbox.Mailbox[Message]
}

// NewLink returns a link, which sends nothing until Run is called.
func NewLink(from, to PID) *Link {
	return &Link{from: from, to: to, outbox: mailbox.New[Message]()}
}

// Send queues a message.
func (l *Link) Send(message Message) { l.outbox.Put(message) }

// Close makes Run return once it has sent what is queued.
func (l *Link) Close() { l.outbox.Close() }

// Run sends messages until the link is closed or ctx ends.
func (l *Link) Run(ctx context.Context, log logrus.FieldLogger) {
	var conn *connection
	for message := range l.outbox.Receive(ctx) {
		var err error
		if conn == nil || conn.open.Err() != nil {
			conn, err = dial(ctx, l.to.Address)
		}
		if err == nil {
			_, err = conn.Write(l.encode(message))
		}
		if err != nil {
			log.WithError(err).Debugf("Dropped a %s for %v", message.Type, l.to)
		}
	}
	if conn != nil {
		conn.hangUp()
	}
}

// encode writes the request that libprocess writes.
func (l *Link) encode(m Message) []byte {
	request := fmt.Appendf(nil,
		"POST /%s/%s%s HTTP/1.1\r\nUser-Agent: libprocess/%[4]v\r\nLibprocess-From: %[4]v\r\nConnection: Keep-Alive\r\nHost: %[5]v\r\n",
		l.to.Name, namespace, m.Type, l.from, l.to.Address)
	if len(m.Body) == 0 {
		return append(request, "\r\n"...)
	}
	return fmt.Appendf(request, "Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(m.Body), m.Body)
}

type connection struct {
	net.Conn
	open   context.Context // ends when either side hangs up
	hangUp context.CancelFunc
}

func dial(ctx context.Context, address netip.AddrPort) (*connection, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	// An executor that misses its task would wait for ever.
	for ctx.Err() == nil && (errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)) {
		time.Sleep(descriptorRetry)
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address.String())
	}
	if err != nil {
		return nil, err
	}
	open, hangUp := context.WithCancel(ctx)
	context.AfterFunc(open, func() { conn.Close() })
	go func() {
		defer hangUp()
		_, _ = io.Copy(io.Discard, conn) // any end of it is a hang-up
	}()
	return &connection{conn, open, hangUp}, nil
}
