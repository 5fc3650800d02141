package aws

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

const (
	rangeExample = `{"targetNodes": "0:", "container": ` + containerExample + `}`
	nodesExample = `{"numNodes": 2, "mainNode": 0, "nodeRangeProperties": [` + rangeExample + `]}`
	// maxRanges is three times AWS's own limit, and keeps the roles within a job's.
	maxRanges     = 15
	maxNodeValues = 50_000
	maxNodeBytes  = 4 << 20
)

var (
	numNodesRange = doc.Range{Min: 1, Max: 10_000, Fix: "give the number of nodes, such as 2"}
	targetNodes   = regexp.MustCompile(`^\s*(\d{0,9})\s*(:?)\s*(\d{0,9})\s*$`)
)

// nodeRange contains the nodes from first up to, but not including, end.
type nodeRange struct {
	first, end     int
	container, ecs doc.Value
}

// readNodes makes a role of each run of nodes that are alike, in their order, so that a task's place in the
// job is its node's index. The main node is the chief, whose result is the job's.
func (b *batchJob) readNodes(v doc.Value, extension *doc.Node) bool {
	f, ok := v.Fields(nodesExample, nil)
	defer f.Close()
	f.Skip("mainNode", "nodeRangeProperties")
	if !ok || !required(f, "numNodes", numNodesRange.Fix) {
		return false
	}
	count := f.Peek("numNodes").Int(0, numNodesRange)
	if count == 0 {
		return false
	}
	main := f.Peek("mainNode").Int(0, doc.Range{Max: float64(count - 1), Fix: "give the index of one of the nodes, from 0"})
	ranges, ok := readRanges(f.Peek("nodeRangeProperties"), count)
	if !ok {
		return false
	}

	cuts := []int{0, main, main + 1, count}
	for _, r := range ranges {
		cuts = append(cuts, r.first, r.end)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	roles, hasWorkers := v.NewObject(), false
	for i, first := range cuts[:len(cuts)-1] {
		end, name := cuts[i+1], job.ChiefRole
		container, ecs := v.Missing(), v.Missing()
		for _, r := range ranges {
			if r.first <= first && end <= r.end {
				container, ecs = r.container.Over(container, 1), r.ecs.Over(ecs, 0)
			}
		}
		if container.Empty() && ecs.Empty() {
			f.Peek("nodeRangeProperties").Refuse(fmt.Sprintf("no range gives node %d a container", first), "add one, like "+rangeExample)
			return false
		}
		b.nodeValues, b.nodeBytes = b.nodeValues+container.Size()+ecs.Size(), b.nodeBytes+container.Bytes()+ecs.Bytes()
		if b.nodeValues > maxNodeValues || b.nodeBytes > maxNodeBytes {
			v.Refuse(fmt.Sprintf("written out for each range, the nodes' containers contain more than %d values or %d MiB", maxNodeValues, maxNodeBytes>>20),
				"use fewer ranges, or several files")
			return false
		}
		switch {
		case first == main:
		case !hasWorkers:
			name, hasWorkers = job.DefaultRole, true
		default:
			name = fmt.Sprintf("nodes-%d-%d", first, end-1)
		}
		role := container.NewObject().Add("instances", v.NewNumber(float64(end-first)))
		if !b.readTask(container, ecs, role, role) {
			return false
		}
		roles.Add(name, role)
	}
	extension.Add("roles", roles).Add("distinctHosts", v.NewTrue()) // Batch gives each node a machine, and so its own ports
	return true
}

// readRanges returns the widest first, since a range overrides those that it lies in.
func readRanges(v doc.Value, count int) (ranges []nodeRange, ok bool) {
	if v.Kind() == doc.List && v.Len() > maxRanges {
		v.Refuse(fmt.Sprintf("there are %d ranges, and a job may have %d", v.Len(), maxRanges), "join those that are alike")
		return nil, false
	}
	ok = true
	each(v, rangeExample, func(f *doc.Fields) {
		r := nodeRange{container: f.Get("container"), ecs: f.Get("ecsProperties")}
		warnIgnored(f, ignoredInRange)
		refuseAny(f, []refused{refusedEKS})
		parts := targetNodes.FindStringSubmatch(text(f, "targetNodes"))
		if parts != nil {
			if parts[2] == "" {
				parts[3] = parts[1]
			}
			r.first, _ = strconv.Atoi(parts[1]) // none is 0
			last, err := strconv.Atoi(parts[3])
			if r.end = last + 1; err != nil {
				r.end = count
			}
		}
		switch target := f.Peek("targetNodes"); {
		case parts == nil, target.Empty(), r.first >= r.end && parts[3] != "":
			target.Refuse(target.Describe()+" is not a range of nodes", f.FixMissing("targetNodes", `write it like "0:3", "1:" or "0"`))
			ok = false
		case r.first >= count:
			target.Warn(fmt.Sprintf("ignored; the last node is %d", count-1))
		default:
			r.end = min(r.end, count)
			ranges = append(ranges, r)
		}
	})
	slices.SortStableFunc(ranges, func(a, b nodeRange) int { return cmp.Compare(b.end-b.first, a.end-a.first) })
	return ranges, ok
}
