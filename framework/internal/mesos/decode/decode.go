// Package decode turns what Mesos says into the scheduler's events.
package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/maintenance"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/pool"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// A large cluster's offers, and the list of its agents, come as one message, which takes several
// times its size once decoded. So their elements are decoded one by one, found by these field numbers.
var (
	offersInEvent    = []protowire.Number{3, 1}  // Event.offers.offers
	agentsInResponse = []protowire.Number{10, 1} // Response.get_agents.agents
)

// Decoder reads what one subscription hears.
type Decoder struct {
	GPUResource string
	// Secure is set if the master speaks TLS. Agents are taken to do as it does: offers always say http, and GET_AGENTS says nothing.
	Secure      bool
	Maintenance *maintenance.Schedule
}

// Two of Mesos's ERROR events, after which it sends no more. Any other is a transport.PermanentError.
var (
	ErrRemoved    = errors.New("the master has removed the framework")
	ErrFailedOver = errors.New("the framework has failed over")
)

// Subscribed is the first event, with the fields that the scheduler does not need but the connection does. Heartbeat is 0 if the master does not say.
type Subscribed struct {
	msg.Subscribed
	MasterID  string
	Heartbeat time.Duration
}

// Event reads one event. It returns nil for one that is nothing to the scheduler.
func (d Decoder) Event(data []byte) (msg.Event, error) {
	if offers, err := d.offers(data); err != nil || len(offers.Offers) > 0 {
		return offers, err
	}
	var event api.Event
	if err := event.Unmarshal(data); err != nil {
		return nil, err
	}
	switch event.Type {
	case api.Event_SUBSCRIBED:
		said := event.GetSubscribed()
		heartbeat := time.Duration(said.GetHeartbeatIntervalSeconds() * float64(time.Second))
		return Subscribed{msg.Subscribed{FrameworkID: said.GetFrameworkID().GetValue()}, said.GetMasterInfo().GetID(), heartbeat}, nil
	case api.Event_RESCIND: // a launch that crosses one comes back as TASK_DROPPED
		return msg.Rescind{OfferID: event.GetRescind().GetOfferID().Value}, nil
	case api.Event_UPDATE:
		status := Status(event.GetUpdate().GetStatus())
		d.Maintenance.Track(status.AgentID, status.TaskID, !status.State.Ended() && status.State != job.TaskQueued)
		return status, nil
	case api.Event_INVERSE_OFFERS:
		d.Maintenance.Asked(event.GetInverseOffers().GetInverseOffers())
	case api.Event_RESCIND_INVERSE_OFFER:
		d.Maintenance.Rescinded(event.GetRescindInverseOffer().GetInverseOfferID())
	case api.Event_MESSAGE:
		return Samples(event.GetMessage()), nil
	case api.Event_FAILURE:
		if failure := event.GetFailure(); failure.GetExecutorID() == nil {
			return msg.AgentRemoved{AgentID: failure.GetAgentID().GetValue()}, nil
		}
	case api.Event_ERROR:
		return nil, readError(event.GetError().GetMessage())
	}
	return nil, nil
}

func readError(message string) error {
	switch {
	case strings.Contains(message, "has been removed"):
		return ErrRemoved
	case strings.Contains(message, "failed over"):
		return ErrFailedOver
	}
	return transport.PermanentError{Err: fmt.Errorf("the framework was refused: %s; check --role, --user and --principal", message)}
}

// offers returns the offers in an event. One of another type has none.
// Each offer's Source is its own bytes, which are decoded again only if a task is launched on it.
func (d Decoder) offers(data []byte) (event msg.Offers, err error) {
	err = eachElement(data, offersInEvent, func(offer *mesos.Offer, encoded []byte) {
		agent := readAgent(offer.AgentID.Value, offer.Hostname, offer.Attributes, offer.Domain)
		agent.Unavailable = d.Maintenance.Offered(agent.ID, offer.Unavailability)
		if u := offer.URL; u != nil {
			agent.URL = transport.BaseURL(d.Secure, u.Address.GetHostname(), u.Address.GetIP(), u.Address.Port)
		}
		event.Offers = append(event.Offers, &placement.Offer{
			ID:     offer.ID.Value,
			Agent:  agent,
			Free:   pool.New(offer.Resources, d.GPUResource).Sum(),
			Source: slices.Clone(encoded), // or one kept offer would keep the whole event
		})
	})
	return event, err
}

// Agents reads the answer to GET_AGENTS.
func (d Decoder) Agents(data []byte) (event msg.Agents, err error) {
	err = eachElement(data, agentsInResponse, func(listed *master.Response_GetAgents_Agent, _ []byte) {
		withdrawn := whyWithdrawn(listed)
		if !listed.Active && withdrawn == "" {
			return
		}
		info := listed.AgentInfo
		agent := readAgent(info.GetID().GetValue(), info.Hostname, info.Attributes, info.Domain)
		agent.Unavailable = cmp.Or(withdrawn, d.Maintenance.Why(agent.ID))
		_, address, _ := strings.Cut(listed.GetPID(), "@")
		agent.URL = "http://" + address
		if d.Secure {
			agent.URL = transport.BaseURL(true, info.Hostname, "", info.GetPort())
		}
		agent.Total = pool.New(listed.TotalResources, d.GPUResource).Sum()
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

// whyWithdrawn says why an operator's order keeps Mesos from offering the agent, or returns "".
func whyWithdrawn(agent *master.Response_GetAgents_Agent) string {
	switch {
	case agent.DrainInfo != nil:
		return "it is " + agent.DrainInfo.GetState().String() + " in Mesos, until an operator's REACTIVATE_AGENT"
	case agent.GetDeactivated():
		return "it is deactivated in Mesos, until an operator's REACTIVATE_AGENT"
	}
	return ""
}
