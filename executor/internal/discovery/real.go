package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	driverDir = "/proc/driver/nvidia"
	hungFix   = "look for a hung GPU in the kernel's log, and reboot"
)

// kernel is what the driver's module says under /proc.
type kernel struct {
	cards   []gpu.Card
	version string
}

var moduleVersion = regexp.MustCompile(`NVRM version:.*?\s(\d+(?:\.\d+)+)\s`)

func (m machine) readKernel(context.Context) kernel {
	k := kernel{cards: gpu.ReadCards(m.path(driverDir))}
	text, _ := os.ReadFile(m.path(driverDir, "version")) // no driver, no version
	if match := moduleVersion.FindSubmatch(text); match != nil {
		k.version = string(match[1])
	}
	return k
}

// realGPUs prefers nvidia-smi's list, since only that has indexes, memory and MIG slices.
func (m machine) realGPUs(ctx context.Context) *pb.Discovery {
	// nvidia-smi goes first: it initialises the GPUs, which gives them their UUIDs under /proc.
	listed, err := m.listBySMI(ctx)
	k, ok := within(ctx, m.patience, m.readKernel)
	if !ok {
		return &pb.Discovery{GpuProblem: fmt.Sprintf("The NVIDIA driver did not answer within %v; %s.", m.patience, hungFix)}
	}
	lacksSome := err != nil || len(listed.gpus) < len(k.cards)
	switch {
	case errors.Is(err, errNoSMI), errors.Is(err, errNoDevices) && len(k.cards) == 0,
		lacksSome && !errors.As(err, new(*smi.HungError)) && m.forbidden(ctx, k.cards):
		return m.fromKernel(k)
	case err != nil:
		d := m.fromKernel(k)
		d.GpuProblem = fmt.Sprintf("The NVIDIA driver is installed but does not work: %v.", err)
		return d
	}
	return m.fromSMI(ctx, listed, k)
}

// forbidden reports whether nvidia-smi, like this process, is kept from the GPUs, as by a devices cgroup.
func (m machine) forbidden(ctx context.Context, cards []gpu.Card) bool {
	forbidden, _ := within(ctx, m.patience, func(context.Context) bool {
		return m.denied(m.node("nvidiactl")) ||
			slices.ContainsFunc(cards, func(c gpu.Card) bool { return c.Node != "" && m.denied(m.node(c.Node)) })
	})
	return forbidden
}

func denied(node string) bool {
	f, err := os.OpenFile(node, os.O_RDWR|unix.O_NOCTTY, 0)
	if err == nil {
		_ = f.Close()
	}
	return errors.Is(err, fs.ErrPermission)
}

func (m machine) fromKernel(k kernel) *pb.Discovery {
	d := &pb.Discovery{DriverVersion: k.version}
	for _, card := range k.cards {
		switch {
		case card.Node != "" && !exists(m.node(card.Node)):
			// In a container the module also lists the GPUs that were kept out.
		case card.UUID == "":
			d.GpuProblem = fmt.Sprintf("The NVIDIA driver gives no UUID for the GPU at %s; put nvidia-smi on PATH, or start nvidia-persistenced.", card.BusID)
		default:
			d.Gpus = append(d.Gpus, m.found(card))
		}
	}
	return d
}

func (m machine) fromSMI(ctx context.Context, listed smiListing, k kernel) *pb.Discovery {
	d := &pb.Discovery{DriverVersion: cmp.Or(listed.driverVersion, k.version), Indexed: true}
	nodes := m.nodesByUUID(ctx, listed.gpus, k.cards)
	whole := map[int]*pb.FoundGPU{}
	for _, g := range listed.gpus {
		g.Node = nodes[g.UUID]
		if len(listed.slices[g.UUID]) == 0 {
			d.Indexed = d.Indexed && g.index == len(d.Gpus)
			whole[g.index] = m.found(g.Card)
			d.Gpus = append(d.Gpus, whole[g.index])
		}
		// CUDA cannot use a divided GPU as a whole.
		for _, s := range listed.slices[g.UUID] {
			d.Indexed = false
			d.Gpus = append(d.Gpus, m.found(gpu.Card{UUID: s.id, BusID: g.BusID, Node: g.Node, Model: g.Model + " " + s.profile}))
		}
	}
	// Links only improve placement, and some platforms have no matrix.
	if matrix, err := m.smi(ctx, "topo", "-m"); err == nil {
		d.Links = applyTopology(matrix, whole)
	}
	return d
}

// nodesByUUID asks nvidia-smi for its slow, full report only if the module leaves a minor number out.
func (m machine) nodesByUUID(ctx context.Context, gpus []smiGPU, cards []gpu.Card) map[string]string {
	nodes := map[string]string{}
	for _, c := range cards {
		nodes[c.UUID] = c.Node
	}
	if slices.ContainsFunc(gpus, func(g smiGPU) bool { return nodes[g.UUID] == "" }) {
		text, _ := m.smi(ctx, "-q", "-x") // the nodes then stay unknown
		for uuid, node := range parseNodes(text) {
			nodes[uuid] = cmp.Or(nodes[uuid], node)
		}
	}
	return nodes
}

func (m machine) found(card gpu.Card) *pb.FoundGPU {
	g := newFound(card, m.node(card.Node))
	if text, err := os.ReadFile(m.path("/sys/bus/pci/devices", string(card.BusID), "numa_node")); err == nil {
		g.NumaNode = parseNUMANode(strings.TrimSpace(string(text)))
	}
	return g
}

func (m machine) node(name string) string { return m.path("/dev", name) }

func newFound(card gpu.Card, path string) *pb.FoundGPU {
	g := &pb.FoundGPU{Uuid: card.UUID, BusId: string(card.BusID), Model: card.Model, MemoryMib: card.MemoryMiB}
	if card.Node != "" {
		g.Path = path
	}
	return g
}

// parseNUMANode returns nil for -1, N/A or a range.
func parseNUMANode(s string) *int32 {
	n, err := strconv.ParseUint(s, 10, 31)
	if err != nil {
		return nil
	}
	return new(int32(n))
}
