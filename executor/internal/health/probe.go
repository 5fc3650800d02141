package health

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"

	pb "github.com/tfmesos/tfmesos/proto"
)

// maxAnswer bounds what is read of an answer, whose body does not matter.
const maxAnswer = 64 << 10

var errInconclusive = errors.New("only an informational answer")

func describe(check *pb.HealthCheck) string {
	switch check.Probe {
	case pb.HealthCheck_PROBE_COMMAND:
		return "the COMMAND health check"
	case pb.HealthCheck_PROBE_TCP:
		return fmt.Sprintf("the TCP health check of port %d", check.Port)
	}
	path, _, _ := strings.Cut(check.Path, "?") // a query may contain a token
	return fmt.Sprintf("the %s health check of %s on port %d", strings.TrimPrefix(check.Probe.String(), "PROBE_"), path, check.Port)
}

// probe looks at the task once, and returns nil if it passes.
func (t Target) probe(ctx context.Context, check *pb.HealthCheck) error {
	ctx, cancel := context.WithTimeout(ctx, seconds(check.Timeout))
	defer cancel()
	var err error
	if check.Probe == pb.HealthCheck_PROBE_COMMAND {
		err = t.Shell(ctx, check.Command)
	} else {
		err = connect(ctx, net.JoinHostPort(cmp.Or(check.Host, t.Address), fmt.Sprint(check.Port)), check)
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, errInconclusive) {
		return fmt.Errorf("it took longer than timeoutSeconds (%g)", check.Timeout)
	}
	return err
}

func connect(ctx context.Context, address string, check *pb.HealthCheck) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("nothing listens on %s", address)
	} else if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	switch check.Probe {
	case pb.HealthCheck_PROBE_HTTP:
		return get(conn, address, check)
	case pb.HealthCheck_PROBE_HTTPS:
		// No certificate names a task's address, and nothing secret is sent. Marathon and Mesos verify none either.
		return get(tls.Client(conn, &tls.Config{InsecureSkipVerify: true}), address, check) //nolint:gosec // see above
	}
	return nil
}

// get speaks on the connection itself, so that no proxy variable and no redirect can lead away from the task.
func get(conn net.Conn, address string, check *pb.HealthCheck) error {
	request, err := http.NewRequest(http.MethodGet, "http://"+address+check.Path, nil) //nolint:noctx // the connection ends with the context
	if err != nil {
		return err
	}
	request.Close = true
	request.Header.Set("User-Agent", "tfmesos-health-check")
	request.Header.Set("Accept", "*/*")
	if err := request.Write(conn); err != nil {
		return err
	}

	answers := bufio.NewReader(io.LimitReader(conn, maxAnswer))
	for informed := false; ; informed = true {
		answer, err := http.ReadResponse(answers, request)
		switch {
		case err != nil && informed && check.IgnoreInformational:
			return errInconclusive
		case err != nil:
			return fmt.Errorf("no HTTP answer came (%w)", err)
		case answer.StatusCode < http.StatusOK:
			continue
		}
		// A server logs an error if its client leaves in the middle of the body.
		_, _ = io.Copy(io.Discard, answer.Body)
		_ = answer.Body.Close()
		if len(check.Statuses) == 0 && answer.StatusCode < http.StatusBadRequest || slices.Contains(check.Statuses, uint32(answer.StatusCode)) {
			return nil
		}
		return fmt.Errorf("the answer was %s", strings.TrimSpace(fmt.Sprint(answer.StatusCode, " ", http.StatusText(answer.StatusCode))))
	}
}
