package driver

import (
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ErrNoAgent means that the process was not started by a Mesos agent.
var ErrNoAgent = errors.New("MESOS_SLAVE_PID is not set")

const (
	defaultRecoveryTimeout = 15 * time.Minute
	defaultShutdownGrace   = 5 * time.Second
)

// Config is what an agent tells its executor through the environment.
type Config struct {
	Agent       PID
	AgentID     string
	FrameworkID string
	ExecutorID  string

	// RecoveryTimeout is how long a lost agent may take to return. It is zero
	// without checkpointing, where no agent would recover the executor.
	RecoveryTimeout time.Duration
	// ShutdownGrace is the time between a shutdown and the executor's destruction.
	ShutdownGrace time.Duration
}

// PID names a libprocess process, such as slave(1)@10.0.0.5:5051.
type PID struct {
	ID   string
	Addr string
}

func (p PID) String() string { return p.ID + "@" + p.Addr }

// ConfigFromEnv reads the MESOS_ variables.
func ConfigFromEnv(getenv func(string) string) (Config, error) {
	agent := getenv("MESOS_SLAVE_PID")
	if agent == "" {
		return Config{}, ErrNoAgent
	}
	var errs []error
	required := func(name string) string {
		if getenv(name) == "" {
			errs = append(errs, fmt.Errorf("%s is not set", name))
		}
		return getenv(name)
	}
	duration := func(name string, fallback time.Duration) time.Duration {
		if getenv(name) == "" {
			return fallback
		}
		d, err := parseDuration(getenv(name))
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
		return d
	}

	pid, err := parsePID(agent)
	if err != nil {
		return Config{}, fmt.Errorf("MESOS_SLAVE_PID: %w", err)
	}
	c := Config{
		Agent:         pid,
		AgentID:       required("MESOS_SLAVE_ID"),
		FrameworkID:   required("MESOS_FRAMEWORK_ID"),
		ExecutorID:    required("MESOS_EXECUTOR_ID"),
		ShutdownGrace: duration("MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD", defaultShutdownGrace),
	}
	if checkpoint, _ := strconv.ParseBool(getenv("MESOS_CHECKPOINT")); checkpoint {
		c.RecoveryTimeout = duration("MESOS_RECOVERY_TIMEOUT", defaultRecoveryTimeout)
	}
	return c, errors.Join(errs...)
}

func parsePID(s string) (PID, error) {
	id, addr, _ := strings.Cut(s, "@")
	if _, _, err := net.SplitHostPort(addr); err != nil || id == "" {
		return PID{}, fmt.Errorf("%q is not of the form id@host:port", s)
	}
	return PID{ID: id, Addr: addr}, nil
}

var (
	durationPattern = regexp.MustCompile(`^([0-9.]+(?:e[+-]?[0-9]+)?)([a-z]+)$`)
	durationUnits   = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "ms": time.Millisecond,
		"secs": time.Second, "mins": time.Minute, "hrs": time.Hour,
		"days": 24 * time.Hour, "weeks": 7 * 24 * time.Hour,
	}
)

// parseDuration reads Mesos's spelling, such as "15mins" or "1.5secs".
func parseDuration(s string) (time.Duration, error) {
	if m := durationPattern.FindStringSubmatch(s); m != nil {
		n, err := strconv.ParseFloat(m[1], 64)
		if unit, ok := durationUnits[m[2]]; ok && err == nil {
			if ns := n * float64(unit); ns < math.MaxInt64 {
				return time.Duration(ns), nil
			}
			return math.MaxInt64, nil
		}
	}
	return 0, fmt.Errorf("%q is not a duration such as 5secs or 15mins", s)
}
