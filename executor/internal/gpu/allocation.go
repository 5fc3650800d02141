// Package gpu handles a task's GPUs: it locks them, names them in the task's
// environment, and finds their device nodes.
package gpu

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	pb "github.com/tfmesos/tfmesos/proto"
)

// A GPU is one allocated GPU: the scheduler's id for it, and what else is known.
// The id of one that Mesos chose is its UUID, or else the path of its node.
type GPU struct {
	ID string
	Card
}

// MayBe reports whether the GPU could be the one to which CUDA gives a UUID.
func (g GPU) MayBe(uuid string) bool {
	// CUDA also takes the beginning of a UUID, and a GPU without one could be any.
	return strings.HasPrefix(strings.ToLower(uuid), strings.ToLower(g.UUID))
}

// IsSlice reports whether the GPU is a MIG slice. Its Card is then that of the whole GPU.
func (g GPU) IsSlice() bool { return strings.HasPrefix(g.ID, "MIG-") }

// An Allocation is a task's GPUs and the place where the task looks for them.
type Allocation struct {
	GPUs      []GPU
	Container bool
	// Simulation is nil where the agent's GPUs are real.
	Simulation *Simulation

	devDir   string
	cards    []Card
	numbered bool
}

// Simulation is what a task has of the simulated driver.
type Simulation struct {
	DriverDir string
	// Plugin is the path of the TensorFlow plugin, or "" if there is none.
	Plugin string
	// HasCards is set if the driver lists any GPU.
	HasCards bool
}

// Resolve completes a launch's GPUs with what the driver says about them.
func Resolve(launch *pb.Launch) *Allocation {
	sim := launch.GetSimulation()
	if sim == nil {
		return ResolveIn(launch, "/dev", "/proc/driver/nvidia")
	}
	a := ResolveIn(launch, cmp.Or(sim.DevDir, "/dev"), sim.DriverDir)
	a.Simulation = &Simulation{DriverDir: sim.DriverDir, HasCards: len(a.cards) > 0}
	plugin := filepath.Join(sim.DriverDir, "lib64", "libsimulated_gpu.so")
	if _, err := os.Stat(plugin); err == nil {
		a.Simulation.Plugin = plugin
	}
	return a
}

// ResolveIn is Resolve for real GPUs, given the places of /dev and /proc/driver/nvidia.
func ResolveIn(launch *pb.Launch, devDir, driverDir string) *Allocation {
	a := &Allocation{Container: launch.GetContainer(), devDir: devDir, cards: ReadCards(driverDir)}
	for _, g := range launch.GetGpus() {
		given := Card{BusID: ParseBusID(g.BusId)}
		if name := filepath.Base(g.Node); nodePattern.MatchString(name) {
			given.Node = name
		}
		if isUUID(g.Id) {
			given.UUID = g.Id
		}
		card := a.find(given)
		a.GPUs = append(a.GPUs, GPU{ID: g.Id, Card: Card{
			UUID:  cmp.Or(given.UUID, card.UUID),
			BusID: cmp.Or(given.BusID, card.BusID),
			// Minor numbers change at boot, so the driver knows better than the scheduler.
			Node: cmp.Or(card.Node, given.Node),
		}})
	}
	return a
}

// find returns the driver's card for a GPU, going by the surest of its names.
func (a *Allocation) find(given Card) Card {
	for _, matches := range []func(Card) bool{
		func(c Card) bool { return given.UUID != "" && strings.EqualFold(c.UUID, given.UUID) },
		func(c Card) bool { return given.BusID != "" && c.BusID == given.BusID },
		func(c Card) bool { return given.Node != "" && c.Node == given.Node },
	} {
		if i := slices.IndexFunc(a.cards, matches); i >= 0 {
			return a.cards[i]
		}
	}
	return Card{}
}

// IDs returns the scheduler's ids, in order.
func (a *Allocation) IDs() []string {
	ids := make([]string, len(a.GPUs))
	for i, g := range a.GPUs {
		ids[i] = g.ID
	}
	return ids
}

// Noun returns "GPU" or "simulated GPU", for messages.
func (a *Allocation) Noun() string {
	if a.Simulation != nil {
		return "simulated GPU"
	}
	return "GPU"
}

// Count returns a phrase such as "no GPU" or "2 simulated GPUs".
func (a *Allocation) Count(n int) string {
	switch n {
	case 0:
		return "no " + a.Noun()
	case 1:
		return "1 " + a.Noun()
	}
	return strconv.Itoa(n) + " " + a.Noun() + "s"
}

func isUUID(id string) bool { return strings.HasPrefix(id, "GPU-") }

func isIndex(id string) bool {
	_, err := strconv.ParseUint(id, 10, 16)
	return err == nil
}
