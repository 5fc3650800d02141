// Package embedded runs a Mesos cluster inside this process: a master and
// agents on loopback that speak Mesos's own protocols and refuse what it refuses.
//
// A call from a scheduler passes through these packages:
//
//	master ─ validation     the scheduler and operator APIs, and who has what
//	  ├─ allocator          who is offered what
//	  ├─ gc                 the sandboxes of executors that have ended
//	  └─ agent              executors and their status updates
//	       ├─ sandbox       their directories
//	       ├─ fetcher       their files
//	       ├─ container     plain processes and Docker
//	       └─ libprocess    the driver (v0) protocol's transport
//
// The cluster covers what tfmesos uses, and answers the rest with "does not implement".
// It speaks protobuf only, and runs one task in each custom executor. It has no HTTP
// executor API, reservation, resource limit, persistent volume, quota, fair sharing
// or maintenance, and its agents neither fail nor recover.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/agent"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/container"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/fetcher"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/gc"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/master"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/resource"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/sandbox"
)

// Config describes a cluster.
type Config struct {
	// WorkDir contains the sandboxes and the fetcher's cache. It may be reused after
	// a stop or a crash, and the agents then keep their ids.
	WorkDir string
	Agents  []AgentConfig
	// Docker adds the Docker containerizer, which uses the docker on PATH.
	Docker bool
	// Principal and Secret, if set, are the HTTP basic credential that the
	// scheduler API and the operator APIs require.
	Principal, Secret string
	// Log gets routine events at Debug level.
	Log logrus.FieldLogger
}

// AgentConfig describes an agent. Nothing is detected from the host.
type AgentConfig struct {
	Hostname   string // need not resolve: an offer's URL carries the address
	Resources  string // as for mesos-agent --resources, in its text syntax
	Attributes string // as for mesos-agent --attributes
}

// timing contains the periods that only tests change.
type timing struct {
	allocation, heartbeat, registration, updateRetry time.Duration
}

var mesosTiming = timing{allocation: time.Second, heartbeat: 15 * time.Second, registration: time.Minute, updateRetry: 10 * time.Second}

// A Cluster is a running master with its agents.
type Cluster struct {
	// Sandboxes removes nothing until it is called.
	Sandboxes *gc.Collector

	// executors has an element for each one that runs.
	executors chan struct{}
	strangers httpapi.Strangers
	shortage  atomic.Pointer[shortage]
	url       string
	dir       *workDir
	log       logrus.FieldLogger
	agents    []*agent.Agent
	master    *master.Master
	release   []func() error // run in reverse, once the executors are gone
	close     func() error
}

// Start starts a cluster, and returns once its agents are registered.
func Start(cfg Config) (*Cluster, error) {
	return start(cfg, mesosTiming)
}

func start(cfg Config, periods timing) (*Cluster, error) {
	c := &Cluster{log: cfg.Log, executors: make(chan struct{}, maxExecutors(len(cfg.Agents)))}
	c.strangers.Most = maxStrangers()
	c.close = sync.OnceValue(c.shutdown)
	if err := c.assemble(cfg, periods); err != nil {
		return nil, fmt.Errorf("embedded cluster: %w", errors.Join(err, c.Close()))
	}
	return c, nil
}

func (c *Cluster) assemble(cfg Config, periods timing) error {
	dir, err := openWorkDir(cfg.WorkDir)
	if err != nil {
		return err
	}
	c.dir, c.release = dir, append(c.release, dir.close)

	c.Sandboxes = gc.New(dir.join("slaves"), c.log)

	shared := agent.Config{
		Admit:               c.admit,
		TurnedBack:          c.turnedBack,
		Ended:               c.Sandboxes.Ended,
		Credential:          httpapi.Credential{Principal: cfg.Principal, Secret: cfg.Secret},
		RegistrationTimeout: periods.registration,
		UpdateRetry:         periods.updateRetry,
	}
	if shared.Fetcher, err = fetcher.New(dir.join("fetch")); err != nil {
		return err
	}
	if shared.Containerizers, err = c.containerizers(cfg.Docker); err != nil {
		return err
	}

	address, err := c.serve(func(address netip.AddrPort) http.Handler {
		c.master = master.New(master.Config{
			Address:            address,
			Credential:         shared.Credential,
			AllocationInterval: periods.allocation,
			HeartbeatInterval:  periods.heartbeat,
			Log:                c.log,
		})
		return c.master.Handler()
	})
	if err != nil {
		return err
	}
	c.url, shared.Master = "http://"+address.String(), c.master

	for i, described := range cfg.Agents {
		own := shared
		own.ID = fmt.Sprintf("%s-S%d", dir.id, i)
		own.Sandboxes = sandbox.Store(dir.join("slaves", own.ID))
		if err := c.addAgent(own, described); err != nil {
			return fmt.Errorf("agent %s: %w", cmp.Or(described.Hostname, fmt.Sprint(i)), err)
		}
	}
	return nil
}

// containerizers also removes the processes and containers that a crashed cluster left behind.
func (c *Cluster) containerizers(withDocker bool) (map[mesos.ContainerInfo_Type]container.Containerizer, error) {
	if err := container.KillStrays(c.dir.join("slaves")); err != nil {
		c.log.WithError(err).Warn("An earlier cluster may have left processes running")
	}
	all := map[mesos.ContainerInfo_Type]container.Containerizer{mesos.ContainerInfo_MESOS: container.Process{Log: c.log}}
	docker, marker := container.Docker{Cluster: c.dir.label(), Log: c.log}, c.dir.join("docker-used")
	sweep := func() error {
		if err := docker.Sweep(); err != nil {
			return fmt.Errorf("remove the cluster's containers: %w", err)
		}
		return os.RemoveAll(marker)
	}

	if !withDocker {
		if _, err := os.Stat(marker); err == nil {
			if err := sweep(); err != nil {
				c.log.WithError(err).Warn("An earlier cluster may have left containers running")
			}
		}
		return all, nil
	}
	if err := sweep(); err != nil {
		return nil, cmp.Or(container.CheckEngine(context.Background()), err)
	}
	c.release = append(c.release, sweep)
	all[mesos.ContainerInfo_DOCKER], c.dir.docker = docker, true
	return all, os.WriteFile(marker, nil, 0o644)
}

func (c *Cluster) addAgent(cfg agent.Config, described AgentConfig) (err error) {
	if cfg.Resources, err = resource.Parse(described.Resources); err != nil {
		return err
	}
	if cfg.Attributes, err = resource.ParseAttributes(described.Attributes); err != nil {
		return err
	}
	cfg.Hostname = cmp.Or(described.Hostname, "localhost")
	cfg.Log = c.log.WithField("agent", cfg.Hostname)
	_, err = c.serve(func(address netip.AddrPort) http.Handler {
		cfg.Address = address
		a := agent.New(cfg)
		c.agents = append(c.agents, a)
		c.master.AddAgent(a)
		return a.Handler()
	})
	return err
}

// serve picks a loopback port, and serves there the handler that build makes for it.
func (c *Cluster) serve(build func(netip.AddrPort) http.Handler) (netip.AddrPort, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return netip.AddrPort{}, err
	}
	address := netip.MustParseAddrPort(listener.Addr().String())
	server := c.strangers.Server(build(address))
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	c.release = append(c.release, func() error {
		closeErr := server.Close()
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return closeErr
	})
	return address, nil
}

// URL returns the master's address, as http://127.0.0.1:port.
func (c *Cluster) URL() string { return c.url }

// AgentURL returns where an agent of this cluster, or of an earlier one in its directory, serves its sandboxes. It is "" if none does.
func (c *Cluster) AgentURL(agentID string) string {
	if i := slices.IndexFunc(c.agents, func(a *agent.Agent) bool { return a.ID == agentID }); i >= 0 {
		return "http://" + c.agents[i].Address.String()
	}
	return ""
}

// Close shuts the executors down, by force once their grace period is over, and
// leaves no process and no container. Sandboxes stay. It may be called again.
func (c *Cluster) Close() error { return c.close() }

// Destroy ends every task at once, so that Close need not wait out their grace periods.
func (c *Cluster) Destroy() {
	for _, a := range c.agents {
		a.Destroy()
	}
}

func (c *Cluster) shutdown() error {
	if c.master != nil {
		c.master.Close()
	}
	var agents sync.WaitGroup
	for _, a := range c.agents {
		agents.Go(a.Close)
	}
	agents.Wait()

	var errs []error
	for _, release := range slices.Backward(c.release) {
		errs = append(errs, release())
	}
	return errors.Join(errs...)
}
