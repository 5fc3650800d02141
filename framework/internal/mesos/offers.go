package mesos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// A large cluster's offers, and the list of its agents, come as one message, which takes several
// times its size once decoded. So their elements are decoded one by one, found by these field numbers.
var (
	offersInEvent    = []protowire.Number{3, 1}  // Event.offers.offers
	agentsInResponse = []protowire.Number{10, 1} // Response.get_agents.agents
)

// encodedOffer is an offer's Source. It stays as it arrived until a task is launched on it.
type encodedOffer []byte

// readOffers returns the offers in an event. One of another type has none.
func (c *Client) readOffers(data []byte) (event msg.Offers, err error) {
	err = eachElement(data, offersInEvent, func(offer *mesos.Offer, encoded []byte) {
		agent := readAgent(offer.AgentID.Value, offer.Hostname, offer.Attributes, offer.Domain)
		agent.Unavailable = c.maintenance.offered(agent.ID, offer.Unavailability)
		if u := offer.URL; u != nil {
			agent.URL = baseURL(c.secure(), u.Address.GetHostname(), u.Address.GetIP(), u.Address.Port)
		}
		event.Offers = append(event.Offers, &placement.Offer{
			ID:     offer.ID.Value,
			Agent:  agent,
			Free:   newPool(offer.Resources, c.config.GPUResource).sum(),
			Source: encodedOffer(slices.Clone(encoded)), // or one kept offer would keep the whole event
		})
	})
	return event, err
}

// readAgents reads the answer to GET_AGENTS, which gives no scheme: agents are taken to use the master's.
func (c *Client) readAgents(data []byte) (event msg.Agents, err error) {
	err = eachElement(data, agentsInResponse, func(listed *master.Response_GetAgents_Agent, _ []byte) {
		withdrawn := whyWithdrawn(listed)
		if !listed.Active && withdrawn == "" {
			return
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
	})
	return event, err
}

// eachElement decodes and visits each element of the repeated field to which path leads in a message.
func eachElement[T any, P interface {
	*T
	Unmarshal([]byte) error
}](data []byte, path []protowire.Number, visit func(element P, encoded []byte)) (err error) {
	if len(path) == 0 {
		element := P(new(T))
		if err = element.Unmarshal(data); err == nil {
			visit(element, data)
		}
		return err
	}
	for len(data) > 0 && err == nil {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if number == path[0] && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(data[protowire.SizeTag(number):])
			err = eachElement(value, path[1:], visit)
		}
		data = data[length:]
	}
	return err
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
