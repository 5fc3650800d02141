package report

import (
	pb "github.com/tfmesos/tfmesos/proto"
)

// Together these limits keep a report with a discovery under 512 KiB.
const (
	maxGPUs       = 128
	maxLinks      = 64 * 63 / 2
	maxDir        = 4 << 10
	maxNodePath   = 512
	maxFault      = 512
	maxImageBytes = 96 << 10
)

// CapDiscovery caps a discovery's lists and strings, and makes its strings valid UTF-8.
func CapDiscovery(d *pb.Discovery) {
	d.DriverVersion, d.GpuProblem = Head(d.DriverVersion, maxName), Head(d.GpuProblem, maxSentence)
	d.SimulatedDir = Head(d.SimulatedDir, maxDir)
	d.Gpus = d.Gpus[:min(len(d.Gpus), maxGPUs)]
	for _, g := range d.Gpus {
		g.Uuid, g.BusId, g.Model, g.Path = Head(g.Uuid, maxName), Head(g.BusId, maxName), Head(g.Model, maxPath), Head(g.Path, maxNodePath)
		g.Fault, g.Occupant = Head(g.Fault, maxFault), Head(g.Occupant, maxFault)
	}
	d.Links = d.Links[:min(len(d.Links), maxLinks)]
	for _, l := range d.Links {
		l.A, l.B = Head(l.A, maxName), Head(l.B, maxName)
	}
	if d.Docker != nil {
		d.Docker.Version, d.Docker.Problem = Head(d.Docker.Version, maxName), Head(d.Docker.Problem, maxSentence)
		d.Docker.CdiProblem = Head(d.Docker.CdiProblem, maxSentence)
	}
}

// ImageAdder returns a function that adds an image's name to a discovery, or reports that there is no more room.
func ImageAdder(d *pb.Docker) func(name string) bool {
	const framing = 3
	size := 0
	return func(name string) bool {
		if size += len(name) + framing; size > maxImageBytes {
			d.MoreImages = true
			return false
		}
		d.Images = append(d.Images, name)
		return true
	}
}
