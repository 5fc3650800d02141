// Package master is the embedded cluster's Mesos master: the scheduler API, the
// operator API, and the records of frameworks, offers, tasks and executors.
//
// One mutex guards all state. Exported methods and HTTP handlers take it, and
// the other methods expect it to be held.
package master

import (
	"context"
	"encoding/binary"
	"net/netip"
	"sync"
	"time"

	"github.com/google/uuid"
	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/agent"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/allocator"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/httpapi"
	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
)

// Config configures a Master.
type Config struct {
	Address            netip.AddrPort // where Handler is served; IPv4
	Credential         httpapi.Credential
	AllocationInterval time.Duration
	HeartbeatInterval  time.Duration
	Log                logrus.FieldLogger
}

// A Master is the one, always leading, master of a cluster.
type Master struct {
	cfg     Config
	info    *mesos.MasterInfo
	started time.Time

	mu             sync.Mutex
	closed         bool
	nextAllocation *time.Timer // nil while no framework wants offers
	allocator      *allocator.Allocator
	agents         map[string]*agent.Agent
	frameworks     map[string]*framework
	removed        map[string]bool // ids of frameworks that may not return
	offers         map[string]allocator.Allocation
	nextFramework  int
	nextOffer      int
}

// New starts a master with no agents.
func New(cfg Config) *Master {
	ip, ip4 := cfg.Address.Addr().String(), cfg.Address.Addr().As4()
	return &Master{
		cfg: cfg,
		info: &mesos.MasterInfo{
			ID:       uuid.NewString(),
			IP:       binary.LittleEndian.Uint32(ip4[:]),
			Port:     new(uint32(cfg.Address.Port())),
			PID:      new("master@" + cfg.Address.String()),
			Hostname: &ip,
			Version:  new(protocol.Version),
			Address:  &mesos.Address{Hostname: &ip, IP: &ip, Port: int32(cfg.Address.Port())},
		},
		started:    time.Now(),
		allocator:  allocator.New(cfg.AllocationInterval),
		agents:     map[string]*agent.Agent{},
		frameworks: map[string]*framework{},
		removed:    map[string]bool{},
		offers:     map[string]allocator.Allocation{},
	}
}

// AddAgent registers an agent.
func (m *Master) AddAgent(a *agent.Agent) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.agents[a.ID] = a
	m.allocator.AddAgent(a.ID, a.Resources)
	m.allocate()
}

// Close ends every subscription. The master gives agents no order afterwards.
func (m *Master) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed = true; m.nextAllocation != nil {
		m.nextAllocation.Stop()
	}
	for _, f := range m.frameworks {
		m.disconnect(f)
	}
	clear(m.frameworks)
}

// every calls do once per interval until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	for tick := time.Tick(interval); ; {
		select {
		case <-tick:
			do()
		case <-ctx.Done():
			return
		}
	}
}
