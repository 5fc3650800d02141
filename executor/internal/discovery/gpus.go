package discovery

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	"github.com/tfmesos/tfmesos/executor/internal/smi"
	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/wait"
)

const driverDir = "/proc/driver/nvidia"

// driver is NVIDIA's or the simulated one, which answers in the same ways.
type driver struct {
	machine
	// proc stands for /proc/driver/nvidia, dev for /dev and sys for /sys/bus/pci/devices.
	proc, dev, sys string
	smi            *smi.Tool
	simulated      bool
}

func (m machine) realGPUs(ctx context.Context) *pb.Discovery {
	tool := &smi.Tool{Find: func() string { return m.tool(smi.Name) }, Env: m.env, Timeout: m.timeout}
	found := driver{machine: m, proc: m.path(driverDir), dev: m.path("/dev"), sys: m.path("/sys/bus/pci/devices"), smi: tool}.describe(ctx)
	if found.GpuProblem == "" {
		m.loadUVM(ctx)
	}
	return found
}

// simulatedGPUs asks a folder of simulated GPUs as it would ask a real driver.
func (m machine) simulatedGPUs(ctx context.Context, dir string) *pb.Discovery {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	d := driver{machine: m, proc: filepath.Join(dir, "driver"), dev: filepath.Join(dir, "dev"), sys: filepath.Join(dir, "sys"), simulated: true}
	env := maps.Clone(m.env)
	env["TFMESOS_SIMULATED_DEV"] = d.dev
	d.smi = &smi.Tool{Env: env, Timeout: m.timeout, Find: func() string {
		path, _ := run.Env{"PATH": filepath.Join(d.proc, "bin")}.LookPath(smi.Name)
		return path
	}}

	found := d.describe(ctx)
	if found.SimulatedDir = dir; len(found.Gpus) == 0 {
		found.GpuProblem = fmt.Sprintf("There are no simulated GPUs in %s that this user can read; name the folder that has them, or run `tfmesos simulate-gpus %[1]s`.", dir)
	}
	return found
}

// kernel is what the driver's module says under /proc.
type kernel struct {
	cards   []gpu.Card
	version string
}

var moduleVersion = regexp.MustCompile(`NVRM version:.*?\s(\d+(?:\.\d+)+)\s`)

func (d driver) readKernel() kernel {
	k := kernel{cards: gpu.ReadCards(d.proc)}
	text, _ := os.ReadFile(filepath.Join(d.proc, "version")) // no driver, no version
	if match := moduleVersion.FindSubmatch(text); match != nil {
		k.version = string(match[1])
	} else if d.simulated {
		k.version = strings.TrimSpace(string(text))
	}
	return k
}

// describe prefers nvidia-smi's list, since only that has indexes, memory, faults and MIG slices.
func (d driver) describe(ctx context.Context) *pb.Discovery {
	// nvidia-smi goes before the module is read: it initialises the GPUs, which gives them their UUIDs there.
	listed, err := d.smi.Examine(ctx, d.busIDs())
	var k kernel
	if !wait.Within(ctx, d.timeout, func() { k = d.readKernel() }) {
		return &pb.Discovery{GpuProblem: fmt.Sprintf("The NVIDIA driver did not answer within %v; %s.", d.timeout, smi.RebootFix)}
	}
	reply, replied := errors.AsType[*smi.ReplyError](err)
	hung := errors.As(err, new(*smi.HungError))
	switch {
	case errors.Is(err, smi.ErrMissing), replied && reply.NoLibrary() && len(k.cards) > 0, replied && reply.NoDevices() && len(k.cards) == 0,
		(err != nil || len(listed) < len(k.cards)) && !hung && d.forbidden(ctx, k.cards):
		return d.fromKernel(k)
	case err == nil:
		return d.fromSMI(ctx, listed, k)
	}

	found := d.fromKernel(k)
	fault := fmt.Sprintf("%v; %s", err, driverFix(err))
	found.GpuProblem = "The NVIDIA driver is installed but does not work: " + fault + "."
	// An answer that only cannot be read says nothing against the cards.
	if hung || replied && (reply.Exit != nil || reply.Mismatch()) {
		for _, g := range found.Gpus {
			g.Fault = "the host's driver does not work: " + fault
		}
	}
	return found
}

func driverFix(err error) string {
	reply, replied := errors.AsType[*smi.ReplyError](err)
	switch {
	case replied && reply.Mismatch():
		return "the driver was upgraded while its old kernel module is loaded, so run `sudo reboot`"
	case replied && reply.Exit != nil && !reply.NoDevices():
		return "reinstall the driver if its module does not load, then run `sudo reboot`"
	case replied && reply.Exit != nil, errors.As(err, new(*smi.HungError)):
		return smi.RebootFix
	}
	return "see what is wrong with `nvidia-smi`"
}

// busIDs reads only the names of folders, which a hung driver does not block.
func (d driver) busIDs() []gpu.BusID {
	entries, _ := os.ReadDir(filepath.Join(d.proc, "gpus")) // no driver, no cards
	var ids []gpu.BusID
	for _, entry := range entries {
		ids = append(ids, gpu.ParseBusID(entry.Name()))
	}
	return ids
}

// forbidden reports whether nvidia-smi, like this process, is kept from the GPUs, as by a devices cgroup.
func (d driver) forbidden(ctx context.Context, cards []gpu.Card) bool {
	var forbidden bool
	answered := wait.Within(ctx, d.timeout, func() {
		forbidden = d.denied(d.node("nvidiactl")) ||
			slices.ContainsFunc(cards, func(c gpu.Card) bool { return c.Node != "" && d.denied(d.node(c.Node)) })
	})
	return answered && forbidden
}

func denied(node string) bool { return errors.Is(gpu.TryNode(node), fs.ErrPermission) }

func (d driver) fromKernel(k kernel) *pb.Discovery {
	found := &pb.Discovery{DriverVersion: k.version}
	for _, card := range k.cards {
		switch {
		case card.Node != "" && !exists(d.node(card.Node)):
			// In a container the module also lists the GPUs that were kept out.
		case card.UUID == "":
			found.GpuProblem = fmt.Sprintf("The NVIDIA driver gives no UUID for the GPU at %s; put nvidia-smi on PATH, or run `sudo nvidia-persistenced`.", card.BusID)
		default:
			found.Gpus = append(found.Gpus, d.newGPU(card))
		}
	}
	return found
}

func (d driver) fromSMI(ctx context.Context, listed []smi.GPU, k kernel) *pb.Discovery {
	if slices.ContainsFunc(listed, smi.GPU.Lost) {
		listed = withKernel(listed, k.cards)
	}
	found := &pb.Discovery{DriverVersion: k.version, Indexed: true}
	nodes := d.nodesByUUID(ctx, listed, k.cards)
	whole := map[int]*pb.FoundGPU{}
	for _, g := range listed {
		g.Node, found.DriverVersion = nodes[g.UUID], cmp.Or(g.Driver, found.DriverVersion)
		byTask := d.runByMesos(g.Processes)
		if len(g.Slices) == 0 {
			card := d.newGPU(g.Card)
			card.Fault, card.Occupant, card.OccupiedByTask = g.Fault, g.Occupant(), byTask
			found.Indexed = found.Indexed && g.Index == len(found.Gpus)
			found.Gpus, whole[g.Index] = append(found.Gpus, card), card
		}
		// CUDA cannot use a divided GPU as a whole.
		for _, s := range g.Slices {
			slice := d.newGPU(gpu.Card{UUID: s.ID, BusID: g.BusID, Node: g.Node, Model: g.Model + " " + s.Profile, MemoryMiB: s.MemoryMiB})
			slice.Fault, slice.Occupant, slice.OccupiedByTask = g.Fault, s.Occupant(), byTask
			found.Gpus, found.Indexed = append(found.Gpus, slice), false
		}
	}
	// Links only improve placement, and some platforms have no matrix.
	found.Links = applyTopology(d.smi.Text(ctx, "topo", "-m"), whole)
	return found
}

// withKernel completes a list that has a lost card from the module's, which still knows that
// card and any that it kept nvidia-smi from listing. Indexes follow the order of the bus.
func withKernel(listed []smi.GPU, cards []gpu.Card) []smi.GPU {
	for _, card := range cards {
		switch i := slices.IndexFunc(listed, func(g smi.GPU) bool { return g.BusID == card.BusID || card.UUID != "" && g.UUID == card.UUID }); {
		case i < 0 && card.UUID != "":
			listed = append(listed, smi.GPU{Index: -1, Card: card})
		case i >= 0 && listed[i].Lost():
			listed[i].Card = card
		}
	}
	slices.SortStableFunc(listed, func(a, b smi.GPU) int { return cmp.Compare(a.BusID, b.BusID) })
	for i := range listed {
		if listed[i].Index < 0 {
			listed[i].Index = i
		}
	}
	return listed
}

// nodesByUUID asks nvidia-smi only if the module leaves a minor number out.
func (d driver) nodesByUUID(ctx context.Context, gpus []smi.GPU, cards []gpu.Card) map[string]string {
	nodes := map[string]string{}
	for _, c := range cards {
		nodes[c.UUID] = c.Node
	}
	if slices.ContainsFunc(gpus, func(g smi.GPU) bool { return g.Fault == "" && nodes[g.UUID] == "" }) {
		for uuid, node := range d.smi.Nodes(ctx) {
			nodes[uuid] = cmp.Or(nodes[uuid], node)
		}
	}
	return nodes
}

// runByMesos reports whether all the processes are those of Mesos tasks. Only root can tell that of another user's.
func (d driver) runByMesos(processes []smi.Process) bool {
	return len(processes) > 0 && !slices.ContainsFunc(processes, func(p smi.Process) bool {
		environ, _ := os.ReadFile(d.path("/proc", fmt.Sprint(p.PID), "environ"))
		return !bytes.Contains(environ, []byte("MESOS_SANDBOX="))
	})
}

func (d driver) newGPU(card gpu.Card) *pb.FoundGPU {
	g := &pb.FoundGPU{Uuid: card.UUID, BusId: string(card.BusID), Model: card.Model, MemoryMib: card.MemoryMiB}
	if card.Node != "" {
		g.Path = d.node(card.Node)
	}
	if text, err := os.ReadFile(filepath.Join(d.sys, string(card.BusID), "numa_node")); err == nil {
		g.NumaNode = parseNUMANode(strings.TrimSpace(string(text)))
	}
	return g
}

func (d driver) node(name string) string { return filepath.Join(d.dev, name) }

// parseNUMANode returns nil for -1, N/A or a range.
func parseNUMANode(s string) *int32 {
	n, err := strconv.ParseUint(s, 10, 31)
	if err != nil {
		return nil
	}
	return new(int32(n))
}
