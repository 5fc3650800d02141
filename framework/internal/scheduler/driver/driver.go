// Package driver is the scheduler's side of its subscription to Mesos: the calls
// that wait to be sent, the demand for offers, and the timers of each Mesos task.
package driver

import (
	"slices"
	"time"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/placement"
)

// RefuseFor is how long refused resources stay with other frameworks. It delays
// no job: Mesos offers an agent again as soon as more is free there, and new
// work or an ended task revives offers.
const RefuseFor = 5 * time.Second

// Beside other frameworks, Mesos may never offer all that a gang needs at once.
// So unused offers are kept for keepFor, and then left to others for keepAgainAfter.
// Kept offers belong to no gang, so two gangs cannot each sit on a part.
const (
	keepFor        = 2 * time.Second
	keepAgainAfter = 4 * time.Second
)

// Driver is shared by all parts of the scheduler.
type Driver struct {
	// Now is the time of the event or command at hand.
	Now time.Time
	// Offline says why there is no subscription, and is empty while there is one.
	Offline      string
	SubscribedAt time.Time

	calls []msg.Call

	suppressed bool
	wantOffers bool // something changed that an offer refused earlier might now suit
	revivedAt  time.Time
	kept       []*placement.Offer
	keepUntil  time.Time

	toReconcile    []msg.TaskRef
	reconcileAllAt time.Time
}

// Subscribed begins a subscription, in which no earlier offer is valid.
func (d *Driver) Subscribed() {
	d.Offline, d.SubscribedAt, d.kept = "", d.Now, nil
	d.suppressed, d.wantOffers, d.reconcileAllAt = false, true, time.Time{}
}

// Disconnected ends a subscription.
func (d *Driver) Disconnected(why string) { d.Offline, d.kept = why, nil }

// Send adds a call to those of the next Flush. Without a subscription it is dropped.
func (d *Driver) Send(call msg.Call) {
	if d.Offline == "" {
		d.calls = append(d.calls, call)
	}
}

// Flush returns the calls since the last one.
func (d *Driver) Flush() []msg.Call {
	calls := d.calls
	d.calls = nil
	return calls
}

// WantOffers says that an offer which was refused earlier might suit now.
func (d *Driver) WantOffers() { d.wantOffers = true }

// AskForOffers suppresses offers while nothing waits, and revives them when they are wanted, at most once in each interval.
func (d *Driver) AskForOffers(idle bool, interval time.Duration) {
	switch {
	case d.Offline != "":
		return
	case idle && !d.suppressed:
		d.Send(msg.Suppress{})
	case idle || !d.wantOffers:
	case !d.suppressed && d.Now.Sub(d.revivedAt) < interval:
		return
	default:
		d.Send(msg.Revive{})
		d.revivedAt = d.Now
	}
	d.suppressed, d.wantOffers = idle, false
}

// Accept launches tasks on an offer, or declines it if there are none.
func (d *Driver) Accept(offer *placement.Offer, launches []msg.Launch, refuseFor time.Duration) {
	d.Send(msg.Accept{OfferID: offer.ID, Source: offer.Source, Launches: launches, Refuse: refuseFor})
}

// MayKeepOffers reports whether unused offers may be kept for a gang just now.
func (d *Driver) MayKeepOffers() bool {
	if d.Now.Sub(d.keepUntil) >= keepAgainAfter {
		d.keepUntil = d.Now.Add(keepFor)
		d.Send(msg.Revive{}) // so that those refused earlier come in time
	}
	return d.Now.Before(d.keepUntil)
}

// Keep saves an offer for the next cycle.
func (d *Driver) Keep(offer *placement.Offer) { d.kept = append(d.kept, offer) }

// KeptOffersAreDue reports whether kept offers must be tried again, or answered.
func (d *Driver) KeptOffersAreDue() bool {
	return len(d.kept) > 0 && (d.wantOffers || !d.Now.Before(d.keepUntil))
}

// TakeKept returns the kept offers, each of which must be answered or kept again.
func (d *Driver) TakeKept() []*placement.Offer {
	kept := d.kept
	d.kept = nil
	return kept
}

// Rescind forgets a kept offer.
func (d *Driver) Rescind(offerID string) {
	d.kept = slices.DeleteFunc(d.kept, func(offer *placement.Offer) bool { return offer.ID == offerID })
}
