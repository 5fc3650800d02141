package mesos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

func (c *Client) readOffers(offers []mesos.Offer) msg.Offers {
	var event msg.Offers
	for _, offer := range offers {
		agent := readAgent(offer.AgentID.Value, offer.Hostname, offer.Attributes, offer.Domain)
		agent.Unavailable = c.maintenance.offered(agent.ID, offer.Unavailability)
		if u := offer.URL; u != nil {
			agent.URL = baseURL(c.secure(), u.Address.GetHostname(), u.Address.GetIP(), u.Address.Port)
		}
		event.Offers = append(event.Offers, &placement.Offer{
			ID:     offer.ID.Value,
			Agent:  agent,
			Free:   newPool(offer.Resources, c.config.GPUResource).sum(),
			Source: offer.Resources,
		})
	}
	return event
}

// readAgents reads GET_AGENTS, which gives no scheme: agents are taken to use the master's.
func (c *Client) readAgents(agents []master.Response_GetAgents_Agent) msg.Agents {
	var event msg.Agents
	for _, listed := range agents {
		withdrawn := whyWithdrawn(listed)
		if !listed.Active && withdrawn == "" {
			continue
		}
		info := listed.AgentInfo
		agent := readAgent(info.GetID().GetValue(), info.Hostname, info.Attributes, info.Domain)
		agent.Unavailable = cmp.Or(withdrawn, c.maintenance.why(agent.ID))
		_, address, _ := strings.Cut(listed.GetPID(), "@")
		agent.URL = "http://" + address
		if c.secure() {
			agent.URL = baseURL(true, info.Hostname, "", info.GetPort())
		}
		agent.Total = newPool(listed.TotalResources, c.config.GPUResource).sum()
		agent.Registered = max(listed.RegisteredTime.GetNanoseconds(), listed.ReregisteredTime.GetNanoseconds())
		event.Agents = append(event.Agents, agent)
	}
	return event
}

func readAgent(id, hostname string, attributes []mesos.Attribute, domain *mesos.DomainInfo) *placement.Agent {
	agent := &placement.Agent{ID: id, Hostname: hostname, Attributes: make(map[string]string, len(attributes))}
	if fault := domain.GetFaultDomain(); fault != nil {
		agent.Region, agent.Zone = fault.Region.Name, fault.Zone.Name
	}
	for _, attribute := range attributes {
		agent.Attributes[attribute.Name] = attributeText(attribute)
	}
	return agent
}

// attributeText spells a value as Marathon does when it checks a constraint.
func attributeText(attribute mesos.Attribute) string {
	switch attribute.Type {
	case mesos.SCALAR:
		return placement.ToMilli(attribute.Scalar.GetValue()).String()
	case mesos.RANGES:
		var ranges []string
		for _, r := range attribute.Ranges.GetRange() {
			ranges = append(ranges, fmt.Sprintf("%d-%d", r.Begin, r.End))
		}
		return "[" + strings.Join(ranges, ",") + "]"
	case mesos.SET:
		return "{" + strings.Join(slices.Sorted(slices.Values(attribute.Set.GetItem())), ",") + "}"
	default:
		return attribute.Text.GetValue()
	}
}
