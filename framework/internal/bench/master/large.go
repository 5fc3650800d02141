package master

import (
	"fmt"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	operator "github.com/mesos/mesos-go/api/v1/lib/master"
)

const (
	// Role is the one that the framework should take offers for.
	Role = "research"
	// masterID starts every id, as in Mesos.
	masterID = "5b1c07e2-93aa-4d61-8f40-2c7e6d19b3f8"
	// agentPort reaches nothing. The server asks agents for logs, and must not find a real one.
	agentPort = 0
)

// enlargeOffer adds what Mesos says of an agent in production. The benchmark's tasks use none of it.
func (a *agent) enlargeOffer(offer *mesos.Offer) {
	offer.URL = &mesos.URL{Scheme: "http", Path: new("/slave(1)"), Address: mesos.Address{Hostname: &a.hostname, IP: &a.ip, Port: agentPort}}
	offer.Attributes, offer.AllocationInfo = a.attributes(), &mesos.Resource_AllocationInfo{Role: new(Role)}
	offer.Resources = allocated(withPortsAndDisk(offer.Resources))
}

// enlargeListing does the same for GET_AGENTS, which repeats an agent's resources up to four times.
func (a *agent) enlargeListing(listed *operator.Response_GetAgents_Agent) {
	total := withPortsAndDisk(listed.TotalResources)
	listed.AgentInfo.Port, listed.AgentInfo.Attributes, listed.AgentInfo.Resources = new(int32(agentPort)), a.attributes(), total
	listed.TotalResources, listed.AllocatedResources, listed.OfferedResources = total, allocated(total), allocated(total)
	listed.Version, listed.PID, listed.RegisteredTime = "1.11.0", new("slave(1)@"+a.ip+":0"), &mesos.TimeInfo{Nanoseconds: 1.7e18}
	for kind := mesos.AgentInfo_Capability_MULTI_ROLE; kind <= mesos.AgentInfo_Capability_AGENT_DRAINING; kind++ {
		listed.Capabilities = append(listed.Capabilities, mesos.AgentInfo_Capability{Type: kind})
	}
}

func (a *agent) attributes() []mesos.Attribute {
	text := func(name, value string) mesos.Attribute {
		return mesos.Attribute{Name: name, Type: mesos.TEXT, Text: &mesos.Value_Text{Value: value}}
	}
	return []mesos.Attribute{
		text("rack", fmt.Sprintf("rack-%04d", a.number/20)), text("network", "infiniband-hdr"),
		text("os", "ubuntu-24.04-server-x86_64"), text("machine_type", fmt.Sprintf("accelerated-%dg", len(a.whole.gpus))),
	}
}

// withPortsAndDisk adds ports, and a disk of which a part is reserved.
func withPortsAndDisk(resources []mesos.Resource) []mesos.Resource {
	ports := &mesos.Value_Ranges{Range: []mesos.Value_Range{{Begin: 20000, End: 29999}}}
	resources = append(resources, mesos.Resource{Name: "ports", Type: mesos.RANGES.Enum(), Ranges: ports}, scalar("disk", 3_000_000))
	for i := range resources {
		resources[i].Role = new("*")
	}
	reserved := scalar("disk", 500_000)
	reserved.Role, reserved.Reservation = new(Role), &mesos.Resource_ReservationInfo{Principal: new("cluster-operator")}
	return append(resources, reserved)
}

func allocated(resources []mesos.Resource) []mesos.Resource {
	resources = slices.Clone(resources)
	for i := range resources {
		resources[i].AllocationInfo = &mesos.Resource_AllocationInfo{Role: new(Role)}
	}
	return resources
}
